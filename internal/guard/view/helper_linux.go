package view

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// helperArg makes this program mount a view and then exec the command. The mounts have to be made inside the new
// namespace, and Go cannot run code between fork and exec.
const helperArg = "--view-helper"

// init turns this process into the helper if it was started as one. Being here and not in main, that works for any
// program that imports this package.
func init() {
	if len(os.Args) != 3 || os.Args[1] != helperArg {
		return
	}
	scratch := os.Args[2]
	if err := save(filepath.Join(scratch, outcomeName), enter(scratch)); err != nil {
		fmt.Fprintln(os.Stderr, "dshfs: cannot start the view:", err)
	}
	os.Exit(1)
}

// enter mounts the view and execs its command. It returns only if that fails.
func enter(scratch string) outcome {
	var p plan
	err := load(filepath.Join(scratch, planName), &p)
	if err == nil {
		err = p.mount(scratch)
	}
	if err == nil {
		err = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	}
	if err != nil {
		return outcome{Mount: err.Error()}
	}
	if err := os.Chdir(p.Dir); err != nil {
		return outcome{NoDir: true}
	}
	program, err := exec.LookPath(p.Args[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(program, p.Args, os.Environ())
	}
	return outcome{Start: startError(p.Args[0], err)}
}

// mount assembles the view in the scratch folder, and only then binds it over the checkout, since some of its parts are
// mounted from the checkout.
func (p *plan) mount(scratch string) error {
	// Without this, the mounts would also appear in the namespace that everyone else is in.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("mounting is forbidden: %w", err)
	}
	if err := os.Chdir(scratch); err != nil {
		return err
	}
	for _, path := range p.Removed {
		if err := whiteOut(filepath.Join(workName, path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	const root = "root"
	if err := overlay(root, upperName, workName, p.Base); err != nil {
		return err
	}
	for i, path := range slices.Sorted(maps.Keys(p.Large)) {
		if err := mountIncluded(p.Large[path], filepath.Join(root, path), "large"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	return errors.Join(bind(p.Objects, objectsName), bind(root, p.Top))
}

// whiteOut makes the device file with which an overlay's layer hides a name in the layers below.
func whiteOut(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return unix.Mknod(name, unix.S_IFCHR, 0)
}

// mountIncluded shows a file or folder of the checkout at to. It goes through an overlay at own, so that writes do not
// reach the checkout.
func mountIncluded(from, to, own string) error {
	dir, name := from, "."
	if info, err := os.Stat(from); err == nil && !info.IsDir() {
		dir, name = filepath.Split(from)
	}
	if err := overlay(own, own+".upper", dir); err != nil {
		return err
	}
	return bind(filepath.Join(own, name), to)
}

var optionQuoter = strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`)

func overlay(at, upper string, lower ...string) error {
	for _, dir := range []string{at, upper, at + ".work"} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	for i, dir := range lower {
		lower[i] = optionQuoter.Replace(dir)
	}
	// An overlay syncs the whole disk when it is unmounted, unless it is volatile. A volatile one leaves a marker in
	// its work folder that forbids mounting it again, as the view's next command has to.
	if err := os.RemoveAll(at + ".work/work"); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s.work,userxattr,index=off,volatile",
		strings.Join(lower, ":"), upper, at)
	if err := unix.Mount("dshfs-view", at, "overlay", 0, options); err != nil {
		return fmt.Errorf("no overlay on %s: %w", lower[len(lower)-1], err)
	}
	return nil
}

func bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("no mount at %s: %w", to, err)
	}
	return nil
}
