package view

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// Command is a program to run in a view.
type Command struct {
	Args []string
	// Dir is its working directory, as a real path in the checkout. The default is the top.
	Dir string
	// Env is added to this process's environment.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// StartError means that the view is there, but the program could not be started in it.
type StartError struct {
	Program  string
	NotFound bool
	Cause    string
}

func (e *StartError) Error() string {
	if e.NotFound {
		return identity.Quote(e.Program) + ": command not found"
	}
	return fmt.Sprintf("cannot run %s: %s", identity.Quote(e.Program), e.Cause)
}

// mountError means that this system does not let a view be at the checkout's path.
type mountError struct{ error }

// Run runs a command, and passes it the signals that this process gets meanwhile.
// If the command fails, the error is an *exec.ExitError.
func (v *View) Run(c Command) error {
	if c.Dir == "" {
		c.Dir = v.repo.Dir
	}
	// git sets these for its hooks. If one of those starts a view, they would lead git back to the real checkout.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, name)
	})
	c.Env = append(inherited, c.Env...)
	if pwd, _ := filepath.EvalSymlinks(os.Getenv("PWD")); pwd != c.Dir {
		c.Env = append(c.Env, "PWD="+c.Dir)
	}
	if v.copy == nil {
		err := v.runMounted(c)
		cause, forbidden := errors.AsType[mountError](err)
		if !forbidden {
			return err
		}
		if err := v.makeCopy(); err != nil {
			return fmt.Errorf("cannot make the view: %w", err)
		}
		if v.OnFallback != nil {
			v.OnFallback(v.writableDir(), cause.error)
		}
	}
	return v.runInCopy(c)
}

func missingDir(dir string) error {
	return fmt.Errorf("the view has no folder %s: run this from one that is committed, or is this actor's",
		identity.Quote(dir))
}

// supervise runs cmd to its end. It reports whether cmd started.
func supervise(cmd *exec.Cmd, c Command) (started bool, err error) {
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Stdin, c.Stdout, c.Stderr
	// Linux sends Pdeathsig when the thread that started the command ends, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, len(forwarded))
	for _, s := range forwarded {
		if !signal.Ignored(s) { // under nohup, the command must ignore it too
			signal.Notify(signals, s)
		}
	}
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return false, err
	}
	go func() {
		for s := range signals {
			if !fromTerminal(s) {
				_ = cmd.Process.Signal(s) // it may have just ended
			}
		}
	}()
	return true, cmd.Wait()
}

func startError(program string, err error) *StartError {
	notFound := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // the wrappers only repeat the program's name
	}
	return &StartError{Program: program, NotFound: notFound, Cause: err.Error()}
}
