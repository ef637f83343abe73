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

// AppendLine appends payload to buffer as one checksummed line.
func AppendLine(buffer, payload []byte) []byte {
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.ChecksumIEEE(payload))
	buffer = hex.AppendEncode(slices.Grow(buffer, len(payload)+10), sum[:])
	buffer = append(buffer, '\t')
	buffer = append(buffer, payload...)
	return append(buffer, '\n')
}

// ParseLine returns the payload of a line that AppendLine wrote. It is false if the line is torn or fails its checksum.
func ParseLine(line []byte) ([]byte, bool) {
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	if !whole || len(line) < 9 {
		return nil, false
	}
	sum, err := strconv.ParseUint(string(line[:8]), 16, 32)
	return line[9:], err == nil && uint32(sum) == crc32.ChecksumIEEE(line[9:])
}

// encode formats a change as one line. The fields that the index needs come before the JSON, so that indexing a long
// history parses none. Paths are quoted as in Go, because a JSON string can hold only UTF-8.
func encode(buffer []byte, c Change) ([]byte, error) {
	details, err := json.Marshal(c)
	payload := fmt.Appendf(nil, "%s\t%s\t%q\t%q\t%s", c.Op, c.Actor, c.Path, c.Other, details)
	return AppendLine(buffer, payload), err
}

// header has the fields of a line. They share its memory.
type header struct{ op, actor, path, other, details []byte }

// split checks a line and cuts it into its fields, without parsing the JSON.
func split(line []byte) (h header, err error) {
	rest, ok := ParseLine(line)
	for _, field := range []*[]byte{&h.op, &h.actor, &h.path, &h.other} {
		if ok {
			*field, rest, ok = bytes.Cut(rest, []byte("\t"))
		}
	}
	h.details = rest
	if ok {
		h.path, ok = unquote(h.path)
	}
	if ok {
		h.other, ok = unquote(h.other)
	}
	if !ok {
		return h, errDamaged
	}
	return h, nil
}

// hasPath reports whether a line is about the quoted path. No field before the path can contain a quote.
func hasPath(line, quoted []byte) bool {
	return bytes.HasPrefix(line[max(0, bytes.IndexByte(line, '"')):], quoted)
}

// unquote is strconv.Unquote, but does not allocate for a path without escapes.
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
	c.Op = Op(h.op)
	c.Actor = identity.Actor(h.actor)
	c.Path, c.Other = string(h.path), string(h.other)
	return c, err
}
