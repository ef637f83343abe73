package config

import (
	"iter"
	"regexp"
	"strings"
)

// assignment ends with a value in one of three kinds of quotes, which may span lines, or with the rest of the line.
var assignment = regexp.MustCompile(`(?m)^[ \t]*(?:(?i:export|set)[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*` +
	`(?:"((?:\\.|[^"\\])*)"|'([^']*)'|` + "`([^`]*)`" + `|(.*))`)

var comment = regexp.MustCompile(`(^|[ \t])#.*`)

// Dotenv yields the names and values of a .env file, and passes over any other line. It expands no
// variable: the file may be a stranger's, and could name the user's secrets, or double a value on every line.
func Dotenv(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, a := range Assignments(text) {
			if !yield(a.Name, a.Value) {
				return
			}
		}
	}
}

// Assignment is one setting of a .env file.
type Assignment struct {
	Name, Value string
	Written     string // from the name to the end of the value, as the file has it
}

// Assignments returns the settings that Dotenv yields.
func Assignments(text string) (all []Assignment) {
	for _, m := range assignment.FindAllStringSubmatch(text, -1) {
		name, quoted, restOfLine := m[1], m[2]+m[3]+m[4], m[5]
		bare := strings.TrimSpace(comment.ReplaceAllString(restOfLine, ""))
		written := strings.TrimSuffix(m[0], restOfLine) + bare
		all = append(all, Assignment{Name: name, Value: quoted + bare, Written: written[strings.Index(written, name):]})
	}
	return all
}
