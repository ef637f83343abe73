package guard

import (
	"errors"
	"io/fs"
	"unsafe"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
	"github.com/dshfs/dshfs/publish"
)

// snapshot is a file's state together with its bytes, if those were read.
type snapshot struct {
	history.State
	content *policy.Content // nil if there is no file
	bytes   []byte
	// hasBytes is false if the file was not read, for example because it is too large.
	hasBytes bool
}

func (s snapshot) text() authorship.Text {
	if s.content == nil {
		return authorship.Text{}
	}
	return asText(s.bytes, s.hasBytes)
}

// asText wraps bytes without copying them, so nobody may change them afterwards. If whole is false, the text stands
// for a content that exists but is not available.
func asText(bytes []byte, whole bool) authorship.Text {
	return authorship.Text{Content: unsafe.String(unsafe.SliceData(bytes), len(bytes)), Exists: true, Lost: !whole}
}

// load returns the file that is at f's path now, with its bytes if there are at most limit. It brings f up to date,
// and records any change that has bypassed the guard. It needs f.mu.
func (g *Guard) load(f *file, limit int64) (snapshot, error) {
	if f.save != nil {
		// What the open save has written is not published or not recorded yet, so the old content still counts.
		return f.save.current, nil
	}
	stat, err := g.Root.Restat(f.path, f.stat.Version)
	if err != nil {
		return snapshot{}, err
	}
	f.refresh(stat)
	content, read, err := g.readContent(f.path, stat, limit)
	if err != nil {
		return snapshot{}, err
	}
	if read {
		hash := history.Sum(content)
		if known := f.content.Hash(); known.Known() && known != hash {
			// A write through a memory mapping can change the bytes without changing the version.
			f.content = &policy.Content{}
			f.recorded = false
		}
		f.content.Learn(hash)
	}
	current := snapshot{State: f.state(), content: f.content, bytes: content, hasBytes: read}
	if !f.recorded {
		g.recordOutside(f, current)
	}
	return current, nil
}

// readSnapshot is load without an entry: it hashes nothing and records nothing. It suits a file that has no history.
func (g *Guard) readSnapshot(path string, limit int64) (snapshot, error) {
	stat, err := g.Root.Stat(path)
	if err != nil || !stat.Exists() {
		return snapshot{}, err
	}
	current := snapshot{State: history.State{Version: stat.Version, Mode: stat.Mode}, content: &policy.Content{}}
	current.bytes, current.hasBytes, err = g.readContent(path, stat, limit)
	return current, err
}

// readContent returns a file's bytes or a symlink's target. It returns false, and no error, for any other kind of
// file, and for one that is missing, unreadable or larger than limit.
func (g *Guard) readContent(path string, stat identity.Stat, limit int64) ([]byte, bool, error) {
	var content []byte
	var err error
	switch {
	case stat.Mode&fs.ModeSymlink != 0:
		content, err = g.Root.Readlink(path)
	case !stat.Exists() || !stat.Mode.IsRegular() || stat.Size > limit:
		return nil, false, nil
	case stat.Size > 0:
		content, err = g.Root.ReadFile(path, limit)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, publish.ErrTooLarge) {
		return nil, false, nil
	}
	return content, err == nil, err
}
