package identity

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// Version is the part of a file's stat that changes whenever the file does. The zero Version stands for a missing
// file.
type Version struct {
	Dev, Ino               uint64
	Size, MtimeNs, CtimeNs int64
}

// Exists reports whether v describes a file.
func (v Version) Exists() bool { return v != Version{} }

// SameInode reports whether both versions are of one inode.
func (v Version) SameInode(other Version) bool { return v.Dev == other.Dev && v.Ino == other.Ino }

// String formats v as dev:ino:size:mtimeNs:ctimeNs.
func (v Version) String() string {
	text, _ := v.AppendText(make([]byte, 0, 80))
	return string(text)
}

// AppendText implements encoding.TextAppender.
func (v Version) AppendText(text []byte) ([]byte, error) {
	text = append(strconv.AppendUint(text, v.Dev, 10), ':')
	text = append(strconv.AppendUint(text, v.Ino, 10), ':')
	text = append(strconv.AppendInt(text, v.Size, 10), ':')
	text = append(strconv.AppendInt(text, v.MtimeNs, 10), ':')
	return strconv.AppendInt(text, v.CtimeNs, 10), nil
}

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return v.AppendText(nil) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// ParseVersion reads what String wrote. White space around it is ignored.
func ParseVersion(text string) (Version, error) {
	var v Version
	fields := strings.Split(strings.TrimSpace(text), ":")
	if len(fields) == 5 {
		var errs [5]error
		v.Dev, errs[0] = strconv.ParseUint(fields[0], 10, 64)
		v.Ino, errs[1] = strconv.ParseUint(fields[1], 10, 64)
		v.Size, errs[2] = strconv.ParseInt(fields[2], 10, 64)
		v.MtimeNs, errs[3] = strconv.ParseInt(fields[3], 10, 64)
		v.CtimeNs, errs[4] = strconv.ParseInt(fields[4], 10, 64)
		if errs == [5]error{} && v.Size >= 0 {
			return v, nil
		}
	}
	return Version{}, fmt.Errorf("malformed version %q: want dev:ino:size:mtimeNs:ctimeNs", text)
}

// Stat is a version together with the metadata that a save must keep.
type Stat struct {
	Version
	Mode     fs.FileMode
	Links    uint64
	UID, GID uint32
}
