package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/dshfs/dshfs/identity"
)

// helperArg makes this program confine itself and become the command. Landlock
// binds a whole process, so dsh cannot apply it to itself.
const helperArg = "--landlock-helper"

// HelperFailed is the exit status of a helper that could not confine or start its command.
const HelperFailed = 125

func probeLandlock() error {
	version, err := llsyscall.LandlockGetABIVersion()
	if err == nil && version < 3 {
		return fmt.Errorf("version %d cannot stop truncation; that takes Linux 6.2", version)
	}
	return err
}

// The helper's arguments are paths, each after the prefix for its kind, and then "--" and the command.
const (
	writablePrefix = "write="
	hiddenPrefix   = "hide="
	shownPrefix    = "show="
	socketPrefix   = "connect="
)

func wrapLandlock(policy Policy, argv []string) []string {
	wrapped := []string{"/proc/self/exe", helperArg}
	hidden := append(policy.hiddenNow(), given(policy.mask.Path)...)
	for prefix, paths := range map[string][]string{
		writablePrefix: policy.Writable(),
		hiddenPrefix:   hidden,
		shownPrefix:    given(policy.Shown),
		socketPrefix:   policy.Sockets,
	} {
		for _, path := range paths {
			wrapped = append(wrapped, prefix+path)
		}
	}
	return slices.Concat(wrapped, []string{"--"}, argv)
}

// init is the helper, and returns only if this process is not one. It is not called from main, because every command
// would then wait for all other packages to be initialised.
func init() {
	end := slices.Index(os.Args, "--")
	if end < 2 || end == len(os.Args)-1 || os.Args[1] != helperArg {
		return
	}
	with := func(prefix string) (paths []string) {
		for _, arg := range os.Args[2:end] {
			if path, ok := strings.CutPrefix(arg, prefix); ok {
				paths = append(paths, path)
			}
		}
		return paths
	}
	err := restrictSelf(with(writablePrefix), with(hiddenPrefix), with(shownPrefix), with(socketPrefix))
	if err == nil {
		argv := os.Args[end+1:]
		err = syscall.Exec(argv[0], argv, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "dsh: SANDBOX_UNAVAILABLE:", err)
	os.Exit(HelperFailed)
}

// writeAccess leaves out making devices, with which root could write to any disk. Refer allows renames between folders.
const writeAccess = llsyscall.AccessFSReadFile | llsyscall.AccessFSExecute |
	llsyscall.AccessFSWriteFile | llsyscall.AccessFSTruncate |
	llsyscall.AccessFSRemoveDir | llsyscall.AccessFSRemoveFile | llsyscall.AccessFSRefer |
	llsyscall.AccessFSMakeDir | llsyscall.AccessFSMakeReg | llsyscall.AccessFSMakeSock |
	llsyscall.AccessFSMakeFifo | llsyscall.AccessFSMakeSym

// Linux's PR_CAPBSET_DROP and CAP_SYS_ADMIN, which package unix lacks on other systems.
const dropFromBoundingSet, capSysAdmin = 24, 21

func restrictSelf(writable, hidden, shown, sockets []string) error {
	// Best effort, below, would otherwise go as low as no confinement at all.
	if err := probeLandlock(); err != nil {
		return err
	}
	// Landlock cannot close a path inside a writable folder; see Policy.exception.
	hidden = slices.DeleteFunc(hidden, func(path string) bool { return withinAny(writable, path) })
	if writable != nil {
		writable = append(writable, "/dev/shm") // semaphores and shared memory
	}
	devices := []string{"/dev/null", "/dev/zero", "/dev/full"}
	// A rule cannot tell new terminals from the user's own, into which root could type with CAP_SYS_ADMIN. So root gets
	// terminals only once it has given that up.
	allowTerminals := os.Geteuid() != 0
	if !allowTerminals {
		err := llsyscall.AllThreadsPrctl(dropFromBoundingSet, capSysAdmin, 0, 0, 0)
		allowTerminals = err == nil
	}
	if allowTerminals {
		devices = append(devices, "/dev/ptmx", "/dev/pts", "/dev/tty")
	}
	folders, files := reachable(writable)
	// Where the kernel knows how, this also stops signals to other programs, their sockets, and ioctl on other devices.
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}
	return config.BestEffort().Restrict(
		landlock.PathAccess(llsyscall.AccessFSReadDir, "/"),
		landlock.ROFiles(append(allBut(hidden, "/"), shown...)...).IgnoreIfMissing(),
		landlock.RWFiles(devices...).WithIoctlDev().IgnoreIfMissing(),
		landlock.PathAccess(writeAccess, folders...).IgnoreIfMissing(),
		landlock.RWFiles(files...).IgnoreIfMissing(),
		landlock.PathAccess(llsyscall.AccessFSResolveUnix, slices.Concat(reachable(sockets))...).IgnoreIfMissing(),
	)
}

// reachable sorts paths by kind, and leaves out those that this user cannot get to.
// One rule that does not fit its path would fail them all.
func reachable(paths []string) (folders, files []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		} else if err == nil {
			files = append(files, path)
		}
	}
	return folders, files
}

// allBut covers everything under path except what is hidden. Landlock can only
// allow, so it names each neighbour of the folders on the way to a hidden path.
func allBut(hidden []string, path string) (open []string) {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return Within(path, h) }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays closed
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink { // a rule would apply to its target
			names = append(names, entry.Name())
		}
	}
	for _, h := range hidden {
		if rest, below := identity.Within(path, h); below {
			next, _, _ := strings.Cut(rest, "/")
			names = append(names, next)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		open = append(open, allBut(hidden, filepath.Join(path, name))...)
	}
	return open
}
