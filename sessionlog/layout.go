package sessionlog

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
)

const (
	plainName      = "session.jsonl"
	compressedName = "session.jsonl.zstd"
	stagedName     = "session.new"
)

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

// escape writes each UTF-16 unit that is not safe in a file's name as ~XXXX.
func escape(name string) string {
	var out []byte
	for _, u := range utf16.Encode([]rune(name)) {
		alphanumeric := ('a' <= u && u <= 'z') || ('A' <= u && u <= 'Z') || ('0' <= u && u <= '9')
		if alphanumeric || u == '.' || u == '_' || u == '-' {
			out = append(out, byte(u))
		} else {
			out = fmt.Appendf(out, "~%04X", u)
		}
	}
	return string(out)
}

func compressed(path string) bool { return strings.HasSuffix(path, ".zstd") }
