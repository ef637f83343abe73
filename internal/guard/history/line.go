package history

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/dshfs/dshfs/identity"
)

var errDamaged = errors.New("damaged record")

// Seal appends payload to buffer as one checksummed line.
func Seal(buffer, payload []byte) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.ChecksumIEEE(payload))
	buffer = hex.AppendEncode(slices.Grow(buffer, len(payload)+10), sum[:])
	return append(append(append(buffer, '\t'), payload...), '\n')
}

// Unseal returns the payload of a line that Seal wrote, if it is whole.
func Unseal(line []byte) ([]byte, bool) {
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	if !whole || len(line) < 9 {
		return nil, false
	}
	sum, err := strconv.ParseUint(string(line[:8]), 16, 32)
	return line[9:], err == nil && uint32(sum) == crc32.ChecksumIEEE(line[9:])
}

// encode formats a change as one line. What the index needs comes first, so
// that opening a long history parses no JSON, and paths are quoted as in Go,
// which unlike JSON can hold any bytes.
func encode(buffer []byte, c Change) ([]byte, error) {
	details, err := json.Marshal(c)
	payload := fmt.Appendf(nil, "%s\t%s\t%q\t%q\t%s", c.Op, c.Actor, c.Path, c.Other, details)
	return Seal(buffer, payload), err
}

// header is the start of a line, still pointing into it.
type header struct{ op, actor, path, other, details []byte }

func split(line []byte) (h header, err error) {
	rest, ok := Unseal(line)
	for _, field := range []*[]byte{&h.op, &h.actor, &h.path, &h.other} {
		if ok {
			*field, rest, ok = bytes.Cut(rest, []byte("\t"))
		}
	}
	h.details = rest
	if ok {
		if h.path, ok = unquote(h.path); ok {
			h.other, ok = unquote(h.other)
		}
	}
	if !ok {
		return h, errDamaged
	}
	return h, nil
}

// hasPath reports whether a line is about the quoted path. The path has the line's first quote.
func hasPath(line, quoted []byte) bool {
	return bytes.HasPrefix(line[max(0, bytes.IndexByte(line, '"')):], quoted)
}

func unquote(quoted []byte) ([]byte, bool) {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], true
	}
	text, err := strconv.Unquote(string(quoted))
	return []byte(text), err == nil
}

func decode(line []byte) (c Change, err error) {
	h, err := split(line)
	if err == nil {
		err = json.Unmarshal(h.details, &c)
	}
	c.Op, c.Actor, c.Path, c.Other = Op(h.op), identity.Actor(h.actor), string(h.path), string(h.other)
	return c, err
}
