package gitrepo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/publish"
)

const (
	// gitTimeout bounds each exchange with git. If git did find its way into the mount, it would wait forever.
	gitTimeout = 5 * time.Second
	maxTrees   = 512
	// maxObject bounds what is read into memory.
	maxObject = 64 << 20
	// fatalExit is git's exit code for a repository that it cannot use.
	fatalExit = 128
)

var (
	errRejected = errors.New("git cannot read the repository")
	errTooSlow  = errors.New("git took too long")
)

// repo is one repository, read through a long-running `git cat-file`.
type repo struct {
	gitDir, commonDir string
	born              int64

	head    string // the name by which git reaches HEAD
	process *exec.Cmd
	ask     io.WriteCloser
	answers *bufio.Reader
	trees   map[string][]byte
}

// route is the way by which git reaches a repository.
type route struct {
	dir, index string
	inherited  []*os.File
}

// command prepares git to read r. Call release once it has started.
func (r *repo) command(ctx context.Context, args ...string) (cmd *exec.Cmd, release func(), err error) {
	via, err := r.route()
	release = func() {
		for _, file := range via.inherited {
			file.Close()
		}
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	settings := []string{"-c", "core.fsmonitor=false", "-c", "protocol.allow=never"}
	cmd = exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir, cmd.ExtraFiles = via.dir, via.inherited
	cmd.Env = []string{
		"GIT_DIR=" + via.dir, "GIT_WORK_TREE=" + via.dir, "GIT_INDEX_FILE=" + via.index,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1", "GIT_LITERAL_PATHSPECS=1",
	}
	return cmd, release, nil
}

func (r *repo) start() error {
	cmd, release, err := r.command(context.Background(), "cat-file", "--batch")
	if err != nil {
		return err
	}
	defer release()
	if r.ask, err = cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return errors.Join(err, r.ask.Close(), cmd.Stdin.(io.Closer).Close())
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.process = cmd
	r.answers = bufio.NewReader(answers)
	r.trees = map[string][]byte{}
	r.head = routedHead
	if _, err := os.Stat(r.commonDir + "/reftable"); err == nil {
		r.head = "HEAD" // kept in the table, not in a file
	}
	return nil
}

func (r *repo) stop() {
	if r.process != nil {
		_ = r.process.Process.Kill()
		_ = r.process.Wait()
		r.process = nil
	}
}

// read returns an object's id and content. The id is empty if there is no such object.
func (r *repo) read(name string) (id string, content []byte, err error) {
	if r.process == nil {
		if err := r.start(); err != nil {
			return "", nil, err
		}
	}
	git := r.process
	timer := time.AfterFunc(gitTimeout, func() { _ = git.Process.Kill() })
	defer func() {
		inTime := timer.Stop()
		if err == nil {
			return
		}
		r.stop()
		if !inTime {
			err = errTooSlow
		} else if git.ProcessState.ExitCode() == fatalExit {
			err = errRejected
		}
	}()
	if _, err := fmt.Fprintln(r.ask, name); err != nil {
		return "", nil, err
	}
	header, err := r.answers.ReadString('\n')
	fields := strings.Fields(header)
	if err != nil || len(fields) != 3 {
		return "", nil, err
	}
	size, err := strconv.Atoi(fields[2])
	if err != nil {
		return "", nil, err
	}
	if size > maxObject {
		return "", nil, publish.ErrTooLarge
	}
	content = make([]byte, size+1)
	_, err = io.ReadFull(r.answers, content)
	return fields[0], content[:size], err
}

// lookUp returns the id and mode of the object that a commit has at path, or "". An empty commit means HEAD. It walks
// the trees itself, because a path may hold a newline, and a request to `git cat-file` may not.
func (r *repo) lookUp(commit, path string) (id, mode string, err error) {
	id, tree, err := r.readCommit(commit, "^{tree}")
	for id != "" && err == nil {
		name, below, deeper := strings.Cut(path, "/")
		id, mode = findInTree(tree, name, len(id)/2)
		if !deeper {
			return id, mode, nil
		}
		if mode != treeMode {
			break
		}
		path = below
		tree = r.trees[id]
		if tree == nil {
			if len(r.trees) == maxTrees {
				clear(r.trees)
			}
			id, tree, err = r.read(id)
			if err == nil {
				r.trees[id] = tree
			}
		}
	}
	return "", "", err
}

const treeMode, executableMode = "40000", "100755"

// readCommit is read for a commit, or for HEAD, with a suffix such as "^{tree}".
func (r *repo) readCommit(commit, suffix string) (id string, content []byte, err error) {
	if r.process == nil {
		if err := r.start(); err != nil {
			return "", nil, err
		}
	}
	return r.read(cmp.Or(commit, r.head) + suffix)
}

// findInTree looks a name up in a tree object, whose entries are "MODE NAME", a NUL, and an id of idSize bytes.
func findInTree(tree []byte, name string, idSize int) (id, mode string) {
	for {
		entry, rest, ok := bytes.Cut(tree, []byte{0})
		if !ok || len(rest) < idSize {
			return "", ""
		}
		if mode, entryName, _ := bytes.Cut(entry, []byte(" ")); string(entryName) == name {
			return hex.EncodeToString(rest[:idSize]), string(mode)
		}
		tree = rest[idSize:]
	}
}

// output runs another git command that only reads, and returns what it prints, or "".
func (r *repo) output(args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd, release, err := r.command(ctx, args...)
	if err != nil {
		return ""
	}
	defer release()
	listing, _ := cmd.Output()
	return string(listing)
}

// GlobalExcludes returns the user's own ignore patterns. It runs git in dir, so
// call it before dir is mounted.
func GlobalExcludes(dir string) []byte {
	cmd := exec.Command("git", "config", "--path", "core.excludesFile")
	cmd.Dir = dir
	configured, _ := cmd.Output()
	file := strings.TrimSpace(string(configured))
	if file == "" {
		base, _ := os.UserConfigDir()
		file = filepath.Join(base, "git", "ignore")
	}
	patterns, _ := os.ReadFile(file)
	return patterns
}
