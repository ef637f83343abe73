//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/test/support/scripted"
)

// query is one call of a tool, and what makes ripgrep do the same.
type query struct {
	tool, pattern string
	ripgrep       []string
}

// grep spares ripgrep Unicode's classes, since \w and \b are ASCII in dsh.
func grep(pattern string) query {
	return query{"grep", pattern, []string{"--line-number", "--no-unicode", "-e", pattern}}
}

func grepUnicode(pattern string) query {
	return query{"grep", pattern, []string{"--line-number", "-e", pattern}}
}

// glob spares ripgrep the sorting by time, for which it would use one thread.
func glob(pattern string) query {
	return query{"glob", pattern, []string{"--files", "--type-add=one:" + pattern, "--type=one"}}
}

var queries = []query{
	grep("ErrUnexpectedEOF"),
	grep(`func \w+Reader\(`),
	grep(`^func .*Close`),
	grep("(?i)deadline exceeded"),
	grep("TODO|FIXME|XXX"),
	grep("(?i)timeout|deadline|cancel"),
	grep(`\b[A-Z]{4}[0-9]{3}\b`),
	grepUnicode(`\p{Greek}+`),
	glob("*_test.go"),
}

// usualTrees are there wherever dsh builds: Go's own source, a library, and this repository.
func usualTrees() ([]string, error) {
	listed, err := exec.Command("go", "list", "-f", "{{.Root}}",
		"fmt", "github.com/evanw/esbuild/pkg/api", "github.com/dshfs/dshfs/sessionlog").Output()
	if err != nil {
		return nil, err
	}
	trees := strings.Split(strings.TrimSpace(string(listed)), "\n")
	trees[0] += "/src"
	return trees, nil
}

func (b *bench) search() (err error) {
	if b.trees == nil {
		if b.trees, err = usualTrees(); err != nil {
			return err
		}
	}
	for _, tree := range b.trees {
		for _, q := range queries {
			if err := b.compare(tree, q); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare runs ripgrep while dsh waits for its reply, so the two take turns. The first pair only warms the cache.
func (b *bench) compare(tree string, q query) error {
	u, err := b.newUser()
	if err != nil {
		return err
	}
	u.dir = tree
	var (
		pairs        = b.rounds + 3
		took         []time.Duration
		theirs, ours int
		failure      error
	)
	m := newModel(func(step int, body []byte) scripted.Reply {
		if step == pairs {
			ours = found(body)
			return scripted.Say("done")
		}
		ripgrep := u.command("rg", append(q.ripgrep, "--hidden", "--no-require-git", "--glob=!.git", ".")...)
		began := time.Now()
		output, err := ripgrep.Output()
		took = append(took, time.Since(began))
		theirs = bytes.Count(output, []byte("\n"))
		if nothingFound := ripgrep.ProcessState.ExitCode() == 1; err != nil && !nothingFound {
			failure = err
		}
		// The path varies, or the repeat guard would end the turn.
		return scripted.Use(q.tool, scripted.Args{"pattern": q.pattern, "path": "." + strings.Repeat("/.", step)})
	})
	_, err = u.run(m.URL, "task")
	m.Close()
	if err != nil {
		return err
	} else if failure != nil {
		return fmt.Errorf("ripgrep: %w", failure)
	}
	row := fmt.Sprintf("%s `%s` in %s: %d found", q.tool, q.pattern, treeName(tree), ours)
	if ours != theirs {
		row += fmt.Sprintf(", **by ripgrep %d**", theirs)
	}
	for step := 1; step < pairs; step++ {
		b.table.time(row, "ripgrep", took[step])
		b.table.time(row, "dsh", m.step(step))
	}
	return nil
}

// treeName leaves out where a tree is, and what its checkout happens to be called.
func treeName(dir string) string {
	if _, err := os.Stat(dir + "/sessionlog"); err == nil {
		return "dshfs"
	}
	name, _, _ := strings.Cut(filepath.Base(dir), "@")
	return name
}

var (
	matchCount = regexp.MustCompile(`^Matching lines: (\d+)`)
	moreCount  = regexp.MustCompile(`\\n\((\d+) more are not shown`)
)

// found reads the number of lines or files from the last result in a request.
func found(body []byte) int {
	const key = `"content":"`
	result := string(body[bytes.LastIndex(body, []byte(key))+len(key):])
	number := func(pattern *regexp.Regexp) (n int) {
		if match := pattern.FindStringSubmatch(result); match != nil {
			n, _ = strconv.Atoi(match[1]) // it is digits
		}
		return n
	}
	switch {
	case strings.HasPrefix(result, "No "):
		return 0
	case matchCount.MatchString(result):
		return number(matchCount)
	case moreCount.MatchString(result):
		return strings.Count(result, `\n`) + number(moreCount)
	}
	return strings.Count(result, `\n`) + 1
}
