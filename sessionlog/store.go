package sessionlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
)

const (
	plainName      = "session.jsonl"
	compressedName = "session.jsonl.zstd"
	stagedName     = "session.new"
)

// Store is a folder of sessions: Root/<project>/<id>/session.jsonl[.zstd].
type Store struct {
	Root  string
	Plain bool // write new logs without compression
}

// Create starts a session, filling in the header's type, time and, if empty, id.
// Nothing reaches the disk before the first event does.
func (s Store) Create(h Header) (*Log, error) {
	h.Type, h.Version, h.CreatedAt = "session", FormatVersion, time.Now().UnixMilli()
	if h.ID == "" {
		h.ID = "session-" + NewID()
	}
	line, err := Marshal(h)
	if err != nil {
		return nil, err
	}
	name := compressedName
	if s.Plain {
		name = plainName
	}
	path := filepath.Join(s.Root, projectDir(h.Cwd), idDir(h.ID), name)
	return &Log{Header: h, file: &file{disk: realDisk{}, path: path, header: append(line, '\n')}}, nil
}

// Resume opens a log for writing, and repairs what a crash left unfinished.
func Resume(path string) (*Log, error) { return resume(realDisk{}, path) }

func resume(d disk, path string) (*Log, error) {
	f := &file{disk: d, path: path}
	if err := f.acquire(); err != nil {
		return nil, err
	}
	snap, err := Load(path)
	if err == nil {
		if err = f.reopen(snap); err != nil {
			err = cannotWrite(err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	log := &Log{Header: snap.Header, Past: snap.Events, state: snap.State, file: f}
	if err := log.seal(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// Whole asks Fork for every event. A turn that is still open ends as interrupted in the copy.
const Whole = -1

// Fork starts a session with the parent's events up to and including boundary,
// which may not be inside a turn.
func (s Store) Fork(parent *Snapshot, boundary int) (*Log, error) {
	seed := parent.Events
	if boundary != Whole {
		if boundary < 0 || boundary >= len(seed) {
			return nil, fmt.Errorf("INVALID_BOUNDARY: the session has events 0 to %d", len(seed)-1)
		}
		seed = seed[:boundary+1]
		for _, e := range slices.Backward(seed) {
			if e.Type == TurnEnd {
				break
			} else if e.Type == TurnStart {
				return nil, fmt.Errorf("OPEN_TURN: event %d is inside the turn that event %d starts", boundary, e.Seq)
			}
		}
	}
	return s.seeded(Header{Cwd: parent.Header.Cwd, AgentPreset: parent.Header.AgentPreset, ParentSession: parent.Header.ID}, seed)
}

func (s Store) seeded(h Header, seed []Event) (*Log, error) {
	h.SeedLength = len(seed)
	log, err := s.Create(h)
	if err != nil {
		return nil, err
	}
	log.Past = seed
	log.mu.Lock()
	for i := 0; i < len(seed) && err == nil; i++ {
		err = log.take(seed[i])
	}
	log.mu.Unlock()
	if err == nil {
		err = log.seal()
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// Info is what listing knows about a session.
type Info struct {
	Header
	Path     string
	Modified time.Time
	Err      error // why the header cannot be read; ID is then the folder's name
}

// List returns the sessions that ran in cwd, or all if cwd is empty, latest first. It reads only headers.
func (s Store) List(cwd string) ([]Info, error) {
	project := "*"
	if cwd != "" {
		project = projectDir(cwd)
	}
	paths, err := s.logs(project, "*")
	var infos []Info
	for _, path := range paths {
		// Project folders are lossy: /a/b and /a-b share one.
		if info := describe(path); cwd == "" || info.Cwd == cwd || info.Err != nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b Info) int { return b.Modified.Compare(a.Modified) })
	return infos, err
}

// Find returns the session with this id, or the only one whose id starts so.
// The "session-" that ids begin with may be left out.
func (s Store) Find(id string) (Info, error) {
	for _, pattern := range []string{idDir(id), idDir(id) + "*", "session-" + idDir(id) + "*"} {
		switch paths, err := s.logs("*", pattern); {
		case err != nil:
			return Info{}, err
		case len(paths) == 1 && id != "":
			return describe(paths[0]), nil
		case len(paths) > 1:
			return Info{}, fmt.Errorf("%d sessions match %q: give more of the id", len(paths), id)
		}
	}
	return Info{}, fmt.Errorf("no session %q in %s", id, s.Root)
}

func (s Store) logs(project, id string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(s.Root), project+"/"+id+"/"+plainName+"*")
	var paths []string
	for _, name := range names {
		if base := filepath.Base(name); base == plainName || base == compressedName {
			paths = append(paths, filepath.Join(s.Root, name))
		}
	}
	return paths, err
}

func describe(path string) Info {
	info := Info{Path: path}
	if stat, err := os.Stat(path); err == nil {
		info.Modified = stat.ModTime()
	}
	if info.Header, info.Err = readHeader(path); info.Err != nil {
		info.ID = filepath.Base(filepath.Dir(path))
	}
	return info
}

func readHeader(path string) (Header, error) {
	f, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer f.Close()
	var text io.Reader = f
	if compressed(path) {
		dec, err := streamFrames(f)
		if err != nil {
			return Header{}, err
		}
		defer dec.Close()
		text = dec
	}
	line, _ := bufio.NewReader(text).ReadBytes('\n') // parseHeader judges whatever there is
	return parseHeader(line)
}

var separators = regexp.MustCompile(`[/\\:]+`)

func projectDir(cwd string) string {
	if cwd == "" {
		return "_no-cwd"
	}
	name := strings.TrimLeft(escape(separators.ReplaceAllString(cwd, "-")), "-")
	if name == "" {
		name = "root"
	}
	return "--" + name[:min(len(name), 251)] + "--"
}

func idDir(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("~002E", len(id))
	}
	return escape(id)
}

func escape(name string) string {
	var out []byte
	for _, u := range utf16.Encode([]rune(name)) {
		if 'a' <= u && u <= 'z' || 'A' <= u && u <= 'Z' || '0' <= u && u <= '9' || u == '.' || u == '_' || u == '-' {
			out = append(out, byte(u))
		} else {
			out = fmt.Appendf(out, "~%04X", u)
		}
	}
	return string(out)
}
