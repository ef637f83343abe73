//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const packageJSON = `{
	"name": "app", "private": true, "type": "module", "scripts": {"test": "vitest run"},
	"dependencies": {"express": "4.21.2", "react": "18.3.1", "react-dom": "18.3.1", "zod": "3.24.1"},
	"devDependencies": {"eslint": "9.17.0", "prettier": "3.4.2",
		"typescript": "5.7.2", "vite": "5.4.11", "vitest": "2.1.8"}
}`

// modules is the size of the project's own source.
const modules = 500

var installs = map[string]string{
	"npm":  "npm ci --prefer-offline",
	"pnpm": "pnpm install --frozen-lockfile --prefer-offline",
}

// result has the seconds until every agent has started its test and has finished it, and the MiB that they added.
type result struct{ started, finished, disk float64 }

// compareWithWorktrees has each agent edit a file and run one test. Both sides begin with a
// checkout whose packages are installed, and with the package manager's cache warm.
func (b *bench) compareWithWorktrees(manager string) error {
	if installs[manager] == "" || b.agents < 1 || b.rounds < 1 {
		return errors.New("-worktrees takes npm or pnpm, and needs at least one agent and one round")
	}
	repo := b.path("app-" + manager)
	files := map[string]string{
		"package.json": packageJSON, ".gitignore": "node_modules\n",
		"app.test.js": "import {test, expect} from 'vitest'\nimport {z} from 'zod'\n" +
			"import {id} from './src/1/1.js'\ntest('id', () => expect(z.number().parse(id)).toBe(1))\n",
	}
	for i := range modules {
		files[fmt.Sprintf("src/%d/%d.js", i%50, i)] = fmt.Sprintf("export const id = %d\n", i) +
			strings.Repeat("// a line of the module\n", 150)
	}
	if err := writeFiles(repo, files); err != nil {
		return err
	}
	const prepare = `mkdir -p ../store; $1 install; git init -q; git add -A; git commit -qm start; $1 test`
	if _, err := b.sh(repo, prepare, manager); err != nil {
		return err
	}
	var worktrees, views []result
	for range b.rounds {
		w, err := b.inWorktrees(repo, manager)
		if err != nil {
			return err
		}
		v, err := b.inViews(repo, manager)
		if err != nil {
			return err
		}
		worktrees, views = append(worktrees, w), append(views, v)
	}
	fmt.Printf("\n%-32s %9s %9s %7s\n", fmt.Sprintf("%d agents, %s", b.agents, manager), "worktrees", "views", "ratio")
	row := func(title string, figure func(result) float64) {
		var w, v []float64
		for i := range views {
			w, v = append(w, figure(worktrees[i])), append(v, figure(views[i]))
		}
		fmt.Printf("  %-30s %9.2f %9.2f %7.1f\n", title, median(w), median(v), median(w)/median(v))
	}
	row("all can start their test (s)", func(r result) float64 { return r.started })
	row("all have finished it (s)", func(r result) float64 { return r.finished })
	row("disk added (MiB)", func(r result) float64 { return r.disk })
	return nil
}

// testScript is what an agent runs once it has its files. It waits for the others at each
// stage, so that no test slows another agent's start, and the disk is measured with all of them there.
const testScript = `echo ready; read -r; $1 test >&2; echo ready; read -r`

func (b *bench) inWorktrees(repo, manager string) (r result, err error) {
	defer b.sh(repo, "rm -rf ../worktrees; git worktree prune") //nolint:errcheck // the next round would fail
	// Two `git worktree add` at once can trip over each other's half-made folder.
	script := `flock .git git worktree add -q --detach ../worktrees/$2; cd ../worktrees/$2
		echo "// by $2" >> src/$2/$2.js; ` + installs[manager] + " >&2; " + testScript
	return b.race(time.Now(), repo, script, manager, b.path("worktrees"), repo+"/.git/worktrees")
}

// inViews includes the time to mount, and to make the first view.
func (b *bench) inViews(repo, manager string) (r result, err error) {
	if err := os.RemoveAll(b.path("cache/dshfs")); err != nil {
		return r, err
	}
	began := time.Now()
	err = b.mounted(repo, func() error {
		script := `export DSHFS_ACTOR=agent$2; sh -c "echo '// by $2' >> src/$2/$2.js"
			dshfs view -- bash -ec '` + testScript + `' bash $1`
		r, err = b.race(began, repo, script, manager, b.path("cache/dshfs"))
		return err
	})
	if err != nil {
		return r, err
	}
	history, err := b.diskUse(repo + "/.dshfs")
	r.disk += history
	_, resetErr := b.sh(repo, "git checkout -q .; rm -rf .dshfs")
	return r, errors.Join(err, resetErr)
}

// agent is a running script that says when it is ready, and then waits for a line.
type agent struct {
	input  io.WriteCloser
	output *bufio.Reader
	log    bytes.Buffer
}

// race runs the script for each agent at once, and measures the folders while all are still there.
func (b *bench) race(began time.Time, repo, script, manager string, folders ...string) (r result, err error) {
	var running sync.WaitGroup
	var agents []*agent
	defer func() {
		for _, a := range agents {
			a.input.Close()
		}
		running.Wait()
		if err != nil && agents != nil {
			err = fmt.Errorf("%w\n%s", err, &agents[0].log)
		}
	}()
	for i := range b.agents {
		output, written := io.Pipe()
		a := &agent{output: bufio.NewReader(output)}
		cmd := b.command(repo, "bash", "-ec", script, "bash", manager, strconv.Itoa(i%50))
		cmd.Stdout, cmd.Stderr = written, &a.log
		if a.input, err = cmd.StdinPipe(); err != nil {
			return r, err
		}
		agents = append(agents, a)
		running.Go(func() { written.CloseWithError(cmd.Run()) })
		defer output.Close()
	}
	for _, stage := range []*float64{&r.started, &r.finished} {
		for _, a := range agents {
			if _, err := a.output.ReadString('\n'); err != nil {
				return r, fmt.Errorf("an agent failed: %w", err)
			}
		}
		*stage = time.Since(began).Seconds()
		if stage == &r.finished {
			r.disk, err = b.diskUse(folders...)
		}
		for _, a := range agents {
			fmt.Fprintln(a.input)
		}
	}
	return r, err
}

// diskUse returns the MiB in the folders. It leaves out hard links into pnpm's store, which du counts there first.
func (b *bench) diskUse(folders ...string) (float64, error) {
	const script = `du -sk store "$@" 2> /dev/null | awk 'NR > 1 { sum += $1 } END { print sum / 1024 }'`
	output, err := b.sh(b.dir, script, folders...)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(output), 64)
}
