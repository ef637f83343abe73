//go:build realagents

// Package realagents runs other makers' agents against a scripted model. They get a network namespace with
// loopback alone, a scratch home and a dummy key. .ci/real-agents installs them and runs it.
package realagents

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

const isolatedVariable = "DSHFS_TEST_ISOLATED"

func TestMain(m *testing.M) {
	if os.Getenv(isolatedVariable) == "" {
		// The pid namespace ends whatever the agents leave running. Its first process is a shell, which reaps orphans.
		isolate := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", `"$@"; exit`, "init"}
		inner := exec.Command("unshare", append(isolate, os.Args...)...)
		inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
		exitOn(inner.Run())
		return
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	exitOn(err)
	loopback, err := unix.NewIfreq("lo")
	exitOn(err)
	loopback.SetUint16(unix.IFF_UP)
	exitOn(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	// Agents leave files in /tmp, and dshfs keeps there what it knows of files in no workspace.
	exitOn(unix.Mount("tmpfs", "/tmp", "tmpfs", 0, ""))
	mounttest.Main(m)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
