package main

import (
	"os"
	"os/signal"
)

// execProgram waits for program and exits as it did, because Windows has no exec.
func execProgram(program string, args []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the console tells the child too
	child, err := os.StartProcess(program, args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	state, err := child.Wait()
	if err == nil {
		os.Exit(state.ExitCode())
	}
	return err
}

// exitLike ends this process as a child has ended.
func exitLike(child *os.ProcessState) { os.Exit(child.ExitCode()) }
