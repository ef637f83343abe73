//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// subject is one filesystem, with a tree of its own.
type subject struct {
	name string
	// mountCommand mounts $1 at $2. It is empty for the disk.
	mountCommand string
	source, dir  string
	env          []string
	mounted      bool
}

var peers = []string{
	`bindfs=bindfs --no-allow-other -o kernel_cache,entry_timeout=3600,attr_timeout=3600,negative_timeout=3600 \
		"$1" "$2"`,
	`mergerfs=mergerfs -o cache.files=auto-full,cache.entry=3600,cache.attr=3600,cache.negative_entry=3600 \
		-o cache.readdir=true,cache.symlinks=true,inodecalc=passthrough,minfreespace=0 "$1" "$2"`,
	`go-fuse=setsid -f "$BENCH" loopback "$1" "$2" > /dev/null 2>&1`,
}

func setUp(ctx context.Context, base string, o *options) (subjects []*subject, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if o.dshfs == "" {
		o.dshfs = base + "/dshfs"
		build := exec.CommandContext(ctx, "go", "build", "-o", o.dshfs, "github.com/dshfs/dshfs/cmd/dshfs")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return nil, err
		}
	}
	env := append(os.Environ(),
		"BENCH="+self, "BASE="+base, "PATH="+filepath.Dir(o.dshfs)+":"+os.Getenv("PATH"), "LC_ALL=C",
		"XDG_STATE_HOME="+base+"/state", "GIT_CONFIG_GLOBAL=/dev/null", "npm_config_cache="+base+"/npm-cache",
		"GOCACHE="+base+"/go-cache", "GOFLAGS=-buildvcs=false -trimpath", "CGO_ENABLED=0")
	newSubject := func(name, mountCommand, source string) *subject {
		return &subject{
			name: name, mountCommand: mountCommand, source: base + "/" + source, dir: base + "/" + name,
			env: append(slices.Clip(env), "SUBJECT="+name),
		}
	}
	disk := newSubject("disk", "", "disk")
	if err := makeTree(ctx, disk, o.files); err != nil {
		return nil, err
	}
	subjects = []*subject{disk, newSubject("dshfs", `dshfs mount "$1" > /dev/null`, "dshfs")}
	for _, peer := range append(peers, o.peers...) {
		name, command, _ := strings.Cut(peer, "=")
		if o.subjects.MatchString(name) {
			subjects = append(subjects, newSubject(name, command, name+".source"))
		}
	}
	for _, s := range subjects[1:] {
		if _, err := disk.shell(ctx, `cp -a . "$1"; mkdir -p "$2"; git -C "$1" status`, s.source, s.dir); err != nil {
			return subjects, err
		}
		if err := s.mount(ctx); err != nil {
			return subjects, fmt.Errorf("%w\ninstall %s, or leave it out with -subjects", err, s.name)
		}
	}
	return subjects, nil
}

func (s *subject) shell(ctx context.Context, script string, args ...string) (string, error) {
	return s.shellIn(ctx, s.dir, script, args...)
}

func (s *subject) shellIn(ctx context.Context, dir, script string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, s.env, &stderr, time.Second
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%.1000s", script, err, &stderr)
	}
	return string(output), nil
}

// isFUSE keeps a mount that failed or died from being timed as a fast one.
func (s *subject) isFUSE() bool {
	var st unix.Statfs_t
	return unix.Statfs(s.dir, &st) == nil && st.Type == unix.FUSE_SUPER_MAGIC
}

func (s *subject) mount(ctx context.Context) error {
	if _, err := s.shellIn(ctx, "/", s.mountCommand, s.source, s.dir); err != nil {
		return err
	}
	for deadline := time.Now().Add(5 * time.Second); !s.isFUSE(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s did not mount", s.name)
		}
	}
	s.mounted = true
	return nil
}

func (s *subject) unmount() error {
	if !s.mounted {
		return nil
	}
	command := `for try in $(seq 100); do fusermount3 -u "$1" 2> /dev/null && exit; sleep 0.05; done; exit 1`
	if s.name == "dshfs" {
		command = `dshfs unmount "$1"`
	}
	_, err := s.shellIn(context.Background(), "/", command, s.dir)
	s.mounted = err != nil
	return err
}

// sample is one run of a workload.
type sample struct {
	took time.Duration
	// daemonCPU is what the dshfs daemon used from the start until the machine was idle again,
	// so it includes the work that was put off, such as compressing history.
	daemonCPU time.Duration
	// result is what the workload and its check have printed.
	result string
}

func (s *subject) run(ctx context.Context, w workload, cold bool) (run sample, err error) {
	if _, err := s.shell(ctx, w.prepare); err != nil {
		return run, err
	}
	if cold && s.mounted {
		if err := s.unmount(); err != nil {
			return run, err
		}
		if err := s.mount(ctx); err != nil {
			return run, err
		}
	}
	var daemon process
	if s.name == "dshfs" {
		if daemon, err = s.daemon(ctx); err != nil {
			return run, err
		}
	}
	settle()
	cpuBefore, start := daemon.cpu(), time.Now()
	output, err := s.shell(ctx, w.script)
	run.took = time.Since(start)
	if err != nil {
		return run, err
	}
	if s.isFUSE() != (s.mountCommand != "") {
		return run, fmt.Errorf("%s is not the filesystem that it should be", s.dir)
	}
	if daemon != "" {
		settle()
		run.daemonCPU = daemon.cpu() - cpuBefore
	}
	checked, err := s.shell(ctx, w.check)
	run.result = sortLines(output) + checked
	return run, err
}

// settle waits for the machine to fall idle. The last subject's writeback, and
// any work that a daemon has put off, must not be charged to the next.
func settle() {
	busy := func() (ticks int) {
		var user, nice, system int
		stat, _ := os.ReadFile("/proc/stat")
		_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d", &user, &nice, &system)
		return user + nice + system
	}
	for range 20 {
		unix.Sync()
		before := busy()
		time.Sleep(130 * time.Millisecond)
		if busy()-before <= 2 {
			return
		}
	}
}
