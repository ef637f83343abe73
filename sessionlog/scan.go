package sessionlog

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// scanner reads JSON as dsh writes it, in one pass, where encoding/json takes two at a tenth of the speed.
// It is only a shortcut: at anything unusual it gives up, and the caller asks encoding/json.
type scanner struct {
	rest   []byte
	gaveUp bool
}

// maxScanDepth is deeper than any event that dsh makes.
const maxScanDepth = 32

func (s *scanner) giveUp() {
	s.rest = nil
	s.gaveUp = true
}

// done reports whether everything was read.
func (s *scanner) done() bool { return !s.gaveUp && len(s.rest) == 0 }

// accept consumes the literal if it comes next, and reports whether it did.
func (s *scanner) accept(literal string) bool {
	if len(s.rest) < len(literal) || string(s.rest[:len(literal)]) != literal {
		return false
	}
	s.rest = s.rest[len(literal):]
	return true
}

func (s *scanner) expect(literal string) {
	if !s.accept(literal) {
		s.giveUp()
	}
}

// list reads the members of an array or object, whose opening bracket has been read.
func (s *scanner) list(closer string, member func()) {
	if s.accept(closer) {
		return
	}
	member()
	for s.accept(",") {
		member()
	}
	s.expect(closer)
}

// number reads one with no sign or fraction.
func (s *scanner) number() (n int64) {
	digits := 0
	for ; digits < len(s.rest) && s.rest[digits]-'0' < 10; digits++ {
		n = n*10 + int64(s.rest[digits]-'0')
	}
	overflows := digits > 19 || n < 0
	leadingZero := digits > 1 && s.rest[0] == '0'
	if digits == 0 || overflows || leadingZero {
		s.giveUp()
		return 0
	}
	s.rest = s.rest[digits:]
	return n
}

func (s *scanner) int() int { return int(s.number()) }

// special marks the bytes that do not stand for themselves in a string.
var special = func() (marks [256]bool) {
	for b := range marks {
		marks[b] = b < ' ' || b == '"' || b == '\\'
	}
	return marks
}()

// escapes holds what each letter after a backslash stands for.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// quoted reads a string, and returns what is between its quotes.
func (s *scanner) quoted() []byte {
	s.expect(`"`)
	text := s.rest
	for i := 0; i < len(text); i++ {
		if !special[text[i]] {
			continue
		}
		if text[i] == '"' {
			s.rest = text[i+1:]
			return text[:i]
		}
		if text[i] != '\\' || i+1 == len(text) {
			break
		}
		if escapes[text[i+1]] == 0 && codePoint(text[i:]) < 0 {
			break
		}
		i++
	}
	s.giveUp()
	return nil
}

// codePoint decodes the \u escape that text starts with. It is negative for anything else, and for half of a pair.
func codePoint(text []byte) rune {
	if len(text) < 6 || text[1] != 'u' {
		return -1
	}
	if n, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil && utf8.ValidRune(rune(n)) {
		return rune(n)
	}
	return -1
}

func (s *scanner) string() string {
	encoded := s.quoted()
	if !utf8.Valid(encoded) {
		s.giveUp()
	}
	var text strings.Builder
	text.Grow(len(encoded))
	for {
		at := bytes.IndexByte(encoded, '\\')
		if at < 0 {
			text.Write(encoded)
			return text.String()
		}
		text.Write(encoded[:at])
		if b := escapes[encoded[at+1]]; b != 0 {
			text.WriteByte(b)
			encoded = encoded[at+2:]
		} else {
			text.WriteRune(codePoint(encoded[at:]))
			encoded = encoded[at+6:]
		}
	}
}

// optional reads the string of a field, if that comes next.
func (s *scanner) optional(prefix string) string {
	if !s.accept(prefix) {
		return ""
	}
	return s.string()
}

// raw checks a value of any shape, and returns it without copying.
func (s *scanner) raw() []byte {
	from := s.rest
	s.skip(maxScanDepth)
	size := len(from) - len(s.rest)
	return from[:size:size]
}

func (s *scanner) skip(depth int) {
	switch {
	case depth == 0 || len(s.rest) == 0:
		s.giveUp()
	case s.rest[0] == '"':
		s.quoted()
	case s.accept("{"):
		s.list("}", func() {
			s.quoted()
			s.expect(":")
			s.skip(depth - 1)
		})
	case s.accept("["):
		s.list("]", func() { s.skip(depth - 1) })
	case s.accept("true") || s.accept("false") || s.accept("null"):
	default:
		s.number()
	}
}
