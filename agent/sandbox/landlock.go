package sandbox

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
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

func wrapLandlock(writable, argv []string) []string {
	return slices.Concat([]string{"/proc/self/exe", helperArg}, writable, []string{"--"}, argv)
}

// ServeHelper must come first in the main function of a program that uses
// System. It returns only if this process is not the Landlock helper.
func ServeHelper() {
	end := slices.Index(os.Args, "--")
	if end < 2 || end == len(os.Args)-1 || os.Args[1] != helperArg {
		return
	}
	writable, argv := os.Args[2:end], os.Args[end+1:]
	rules := []landlock.Rule{landlock.RODirs("/"), landlock.RWFiles("/dev/null")}
	if len(writable) > 0 {
		// Refer allows renames between folders. Semaphores and shared memory live in /dev/shm.
		rules = append(rules, landlock.RWDirs(slices.Concat(writable, []string{"/dev/shm"})...).WithRefer().IgnoreIfMissing())
	}
	err := landlock.V3.RestrictPaths(rules...)
	if err == nil {
		err = syscall.Exec(argv[0], argv, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "dsh: SANDBOX_UNAVAILABLE:", err)
	os.Exit(HelperFailed)
}
