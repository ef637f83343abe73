// Package instructions shows the model the AGENTS.md files that apply to its work ([Loader]), and the date, the system
// and the state of git ([Environment]).
package instructions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/loop"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// Options say which files count, and how much of them is sent.
type Options struct {
	Names    []string `yaml:"names"`
	MaxBytes int      `yaml:"maxBytes"`
}

// Check refuses a limit that leaves no room.
func (o Options) Check() error {
	if o.MaxBytes < 1 {
		return fmt.Errorf("maxBytes is %d, and must be positive", o.MaxBytes)
	}
	return nil
}

// Loader finds instruction files: the user's own, those from the project's root
// down to the workspace, and those in deeper folders once the model works there.
type Loader struct {
	options Options
	root    string
	warn    func(string)

	mu    sync.Mutex // guards dirs and files
	dirs  []string
	files []*file // broadest first
}

type file struct {
	path    string
	private bool        // the user's own, which may link anywhere
	stat    os.FileInfo // of the version in text; nil if there is none
	text    string
	sent    bool
}

// New returns a loader for a workspace, given by its real path.
func New(options Options, home, workspace string, warn func(string)) *Loader {
	l := &Loader{options: options, warn: warn, root: config.ProjectPath(workspace)[0]}
	l.files = []*file{{path: config.InAnyCase(home, "AGENTS.md"), private: true}}
	l.enter(workspace)
	return l
}

// Touched notes that the model used a file, so the instructions around it apply.
func (l *Loader) Touched(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enter(filepath.Dir(path))
}

// enter adds the instruction files of dir, after those of the folders above it.
func (l *Loader) enter(dir string) {
	if slices.Contains(l.dirs, dir) || !sandbox.Within(l.root, dir) {
		return
	}
	if dir != l.root {
		l.enter(filepath.Dir(dir))
	}
	l.dirs = append(l.dirs, dir)
	// Only the root is watched for files that appear later, since each watched name costs a stat at every step.
	for _, name := range l.options.Names {
		path := filepath.Join(dir, name)
		if dir == l.root {
			// Any letter case counts only here. Further down, an agents.md is as likely to be a page about agents.
			l.files = append(l.files, &file{path: config.InAnyCase(dir, name)})
		} else if _, err := os.Lstat(path); err == nil {
			l.files = append(l.files, &file{path: path})
		}
	}
}

// Notices offers each file's current text. When they do not all fit, the broadest are the first to be left out.
func (l *Loader) Notices() []loop.Notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		l.refresh(f)
	}
	var notices []loop.Notice
	room := l.options.MaxBytes
	for i, f := range slices.Backward(l.files) {
		sameAsSibling := slices.ContainsFunc(l.files[:i], func(other *file) bool {
			return other.text == f.text && filepath.Dir(other.path) == filepath.Dir(f.path)
		})
		var text string
		switch {
		case f.text == "" && f.sent:
			text = fmt.Sprintf("The instructions from %s no longer apply.", f.path)
		case f.text == "" || sameAsSibling:
			continue
		case len(f.text) > room && room < l.options.MaxBytes:
			text = f.path + " also holds instructions, but there is no room for them here. Read it if you need them."
			room = 0
		default:
			body := f.text
			if len(body) > room {
				body = strings.ToValidUTF8(body[:room], "") + "\n[cut here; read the file for the rest]"
			}
			text = fmt.Sprintf("<system-reminder>\nInstructions from %s:\n\n%s\n</system-reminder>", f.path, body)
			room = max(0, room-len(body))
			f.sent = true
		}
		notices = append(notices, loop.Notice{Topic: "instructions " + f.path, Text: text, Standing: true})
	}
	slices.Reverse(notices)
	return notices
}

func (l *Loader) refresh(f *file) {
	stat, err := os.Stat(f.path)
	if err != nil || !stat.Mode().IsRegular() {
		f.stat, f.text = nil, ""
		return
	}
	if f.stat != nil && stat.ModTime().Equal(f.stat.ModTime()) && stat.Size() == f.stat.Size() {
		return
	}
	f.stat = stat
	if f.text, err = l.read(f); err != nil {
		l.warn(fmt.Sprintf("%s is not used: %v", f.path, err))
	}
}

func (l *Loader) read(f *file) (string, error) {
	if f.private {
		return config.ReadProse(f.path, "")
	}
	return config.ReadProse(f.path, l.root)
}
