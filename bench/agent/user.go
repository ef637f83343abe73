//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dshfs/dshfs/test/support/scripted"
)

var sampleText = "count 0\n" + strings.Repeat("a line of about the usual length of code\n", 39)

// user has a fresh home, at default settings, and a repository with one file of 40 lines.
type user struct {
	dsh, home, dir string
	pid            atomic.Int64 // of the latest dsh
}

func (b *bench) newUser() (*user, error) {
	home, err := os.MkdirTemp(b.scratch, "run-")
	if err != nil {
		return nil, err
	}
	u := &user{dsh: b.dsh, home: home, dir: home + "/work"}
	if err := exec.Command("git", "init", "-q", u.dir).Run(); err != nil {
		return nil, err
	}
	return u, os.WriteFile(u.dir+"/f.txt", []byte(sampleText), 0o644)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = u.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home}
	return cmd
}

// run runs dsh against the model at this address, and returns the moment just before it was started.
func (u *user) run(address string, args ...string) (time.Time, error) {
	// A file, since reading a pipe would wake this process at every step.
	stderr, err := os.Create(u.home + "/stderr")
	if err != nil {
		return time.Time{}, err
	}
	defer stderr.Close()
	cmd := u.command(u.dsh, args...)
	cmd.Env = append(cmd.Env, "DEEPSEEK_BASE_URL="+address, "DEEPSEEK_API_KEY="+scripted.Key)
	cmd.Stderr = stderr
	began := time.Now()
	err = cmd.Start()
	if err == nil {
		u.pid.Store(int64(cmd.Process.Pid))
		err = cmd.Wait()
	}
	if said, _ := os.ReadFile(stderr.Name()); err != nil || bytes.Contains(said, []byte("Error: ")) {
		return began, fmt.Errorf("dsh %q failed (%w): %.2000s", args, err, said)
	}
	return began, nil
}

// work runs a task in which the model makes this many calls, one a step.
func (u *user) work(steps int, call func(step int) scripted.Reply, args ...string) (*model, error) {
	m := newModel(func(step int, _ []byte) scripted.Reply {
		if step == steps {
			return scripted.Say("done")
		}
		return call(step)
	})
	defer m.Close()
	_, err := u.run(m.URL, args...)
	return m, err
}

// statusMiB reads a size from a process's status.
func statusMiB(pid int64, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		log.Fatal("cannot read the resident size: ", err)
	}
	return kib / 1024
}
