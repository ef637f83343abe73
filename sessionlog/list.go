package sessionlog

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Info is what listing knows about a session.
type Info struct {
	Header
	Path     string
	Modified time.Time
	Err      error // why the header cannot be read; ID is then the folder's name
}

// List returns the sessions that ran in cwd, or all if cwd is empty, latest first. It reads only headers.
func (s Store) List(cwd string) (infos []Info, _ error) {
	err := s.each(cwd, func(info Info) bool {
		infos = append(infos, info)
		return true
	})
	return infos, err
}

// Latest returns the session in cwd that was last written, of those that are not a subagent's.
func (s Store) Latest(cwd string) (latest Info, _ error) {
	err := s.each(cwd, func(info Info) bool {
		if info.Origin == "" {
			latest = info
		}
		return latest.Path == ""
	})
	if err == nil && latest.Path == "" {
		err = fmt.Errorf("no session has run in %s", cwd)
	}
	return latest, err
}

// each yields the sessions that ran in cwd, latest first. It reads no more headers once yield returns false.
func (s Store) each(cwd string, yield func(Info) bool) error {
	project := "*"
	if cwd != "" {
		project = projectDir(cwd)
	}
	logs, err := s.logs(project, "*")
	slices.SortFunc(logs, func(a, b Info) int { return b.Modified.Compare(a.Modified) })
	for _, log := range logs {
		info := log.withHeader()
		if cwd != "" && info.Err == nil && info.Cwd != cwd {
			continue // two directories can share a project folder, as /a/b and /a-b do
		}
		if !yield(info) {
			break
		}
	}
	return err
}

// Find returns the session with this id, or the only one whose id starts so.
// The "session-" that ids begin with may be left out.
func (s Store) Find(id string) (Info, error) {
	for _, pattern := range []string{idDir(id), idDir(id) + "*", "session-" + idDir(id) + "*"} {
		switch logs, err := s.logs("*", pattern); {
		case err != nil:
			return Info{}, err
		case len(logs) == 1 && id != "":
			return logs[0].withHeader(), nil
		case len(logs) > 1:
			return Info{}, fmt.Errorf("%d sessions match %q: give more of the id", len(logs), id)
		}
	}
	return Info{}, fmt.Errorf("no session %q in %s", id, s.Root)
}

// logs finds the logs whose folders match two patterns. It leaves out an empty file, which a power cut can leave of a
// session before its first sync.
func (s Store) logs(project, id string) (logs []Info, _ error) {
	dirs, err := fs.Glob(os.DirFS(s.Root), project+"/"+id)
	for _, dir := range dirs {
		for _, name := range []string{compressedName, plainName} {
			path := filepath.Join(s.Root, dir, name)
			if stat, err := os.Stat(path); err == nil && stat.Size() > 0 {
				logs = append(logs, Info{Path: path, Modified: stat.ModTime()})
			}
		}
	}
	return logs, err
}

func (info Info) withHeader() Info {
	info.Header, info.Err = readHeader(info.Path)
	if info.Err != nil {
		info.ID = filepath.Base(filepath.Dir(info.Path))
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
