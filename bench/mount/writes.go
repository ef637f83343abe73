//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
)

const writesPerRound = 500

// timeWrites times durable whole-file writes: guarded, and unguarded by a staging folder for each.
func timeWrites(ctx context.Context, subjects []*subject, o options) error {
	var services []*text.Service
	defer func() {
		for _, service := range services {
			service.Close()
		}
	}()
	guarded := func(dir string) func(name, content string) error {
		service, err := text.Open(dir, "bench")
		if err == nil {
			services = append(services, service)
		}
		var last text.Result
		return func(name, content string) error {
			if err == nil {
				last, err = service.Write(ctx, name, content, guard.ReplaceIfUnchanged(last.Mark))
			}
			return err
		}
	}
	disk, mount := subjects[0].dir, subjects[1].dir
	ways := []struct {
		name, file string
		write      func(name, content string) error
		times      []time.Duration
	}{
		{name: "A staging folder for each, unguarded", file: disk + "/plain", write: writeThroughFolder},
		{name: "The same, with the rename synced too", file: disk + "/synced", write: writeThroughFolderDurably},
		{name: "`guard/text`, not mounted", file: disk + "/guarded", write: guarded(disk)},
		{name: "`guard/text`, mounted", file: mount + "/guarded", write: guarded(mount)},
	}
	for round := range o.rounds + 1 {
		for i := range ways {
			way, start := &ways[(round+i)%len(ways)], time.Now()
			for range writesPerRound {
				content := strings.Repeat("a line of a small file\n", 170) + time.Now().String()
				if err := way.write(way.file, content); err != nil {
					return fmt.Errorf("%s: %w", way.name, err)
				}
			}
			if round > 0 {
				way.times = append(way.times, time.Since(start))
			}
			settle()
		}
	}
	fmt.Println("| Writes of 4 KB a second, with fsync | |\n|---|--:|")
	for _, way := range ways {
		fmt.Printf("| %s | %.0f |\n", way.name, writesPerRound/median(way.times).Seconds())
	}
	return nil
}

// writeThroughFolder makes the disk steps of DeepSeek Harness's write, with none of Node's cost.
func writeThroughFolder(name, content string) error {
	staging, err := os.MkdirTemp(filepath.Dir(name), ".staging")
	if err != nil {
		return err
	}
	defer os.Remove(staging)
	file, err := os.OpenFile(staging+"/file", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Sync(), file.Chmod(0o644), file.Close(), os.Rename(file.Name(), name))
}

// writeThroughFolderDurably is as safe from a power cut as the guard's write.
func writeThroughFolderDurably(name, content string) error {
	folder, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(writeThroughFolder(name, content), folder.Sync(), folder.Close())
}
