//go:build linux

package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
)

// helpers are the workloads and the peer that need a program.
var helpers = map[string]func(args []string) error{
	"read":   eachFile(func(string, []byte) error { return nil }),
	"save":   eachFile(save),
	"rename": eachFile(saveByRename),
	"unpack": unpack,
	"hour":   workForAnHour,
	"loopback": func(args []string) error {
		root, err := fs.NewLoopbackRoot(args[0])
		if err != nil {
			return err
		}
		timeout := time.Hour
		options := &fs.Options{EntryTimeout: &timeout, AttrTimeout: &timeout, NegativeTimeout: &timeout}
		options.MaxWrite = 1 << 20
		server, err := fs.Mount(args[1], root, options)
		if err == nil {
			server.Wait()
		}
		return err
	},
}

// eachFile reads every file of a list, with plain system calls, and passes it to do.
func eachFile(do func(name string, content []byte) error) func([]string) error {
	return func(args []string) error {
		list, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		buffer, total := make([]byte, 64<<20), 0
		for name := range strings.Lines(string(list)) {
			name = strings.TrimSuffix(name, "\n")
			fd, err := syscall.Open(name, syscall.O_RDONLY, 0)
			size := 0
			for n := 1; n > 0 && err == nil; size += max(n, 0) {
				n, err = syscall.Read(fd, buffer[size:])
			}
			syscall.Close(fd)
			if err == nil {
				err = do(name, buffer[:size])
			}
			total += size
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		fmt.Println(total)
		return nil
	}
}

// save adds a line that was never saved before, so that history cannot share the content.
func save(name string, content []byte) error {
	fd, err := syscall.Open(name, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if _, err := syscall.Write(fd, fmt.Appendf(content, "// %d\n", time.Now().UnixNano())); err != nil {
		return err
	}
	return syscall.Close(fd)
}

func saveByRename(name string, content []byte) error {
	if err := save(name+".tmp", content); err != nil {
		return err
	}
	return syscall.Rename(name+".tmp", name)
}

// unpack extracts an archive with new content, which history has not stored yet.
func unpack(args []string) error {
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.Join(args[1], header.Name)
		content, err := io.ReadAll(archive)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), save(name, content)); err != nil {
			return err
		}
	}
}
