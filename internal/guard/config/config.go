// Package config reads a workspace's .dshfs.yaml. Start at Load.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/git-pkgs/gitignore"
	"go.yaml.in/yaml/v3"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// FileName is the configuration file, at the root of the workspace.
const FileName = ".dshfs.yaml"

const (
	maxBytes = 1 << 20
	// maxKeys bounds one mapping, because the decoder compares each of its keys with every other.
	maxKeys = 100
)

// Config is the content of FileName, over the defaults.
type Config struct {
	// Guard and Ignore add paths to, and remove them from, those that are guarded.
	Guard    []Pattern `yaml:"guard"`
	Ignore   []Pattern `yaml:"ignore"`
	Programs Programs  `yaml:"programs"`
	History  History   `yaml:"history"`
}

// Programs extends the program table.
type Programs struct {
	Agents   []string `yaml:"agents"`
	Editors  []string `yaml:"editors"`
	Shells   []string `yaml:"shells"`
	Wrappers []string `yaml:"wrappers"`
	Scanners []string `yaml:"scanners"`
	Filters  []string `yaml:"filters"`
}

// History is the budget for kept content.
type History struct {
	MaxSize Size `yaml:"max_size"`
	MaxAge  Age  `yaml:"max_age"`
	// MaxFile is the size above which a file's content is not kept.
	MaxFile Size `yaml:"max_file"`
}

// Default returns the configuration of a workspace that has no FileName.
func Default() Config {
	return Config{History: History{MaxSize: 1 << 30, MaxAge: Age(30 * 24 * time.Hour), MaxFile: 16 << 20}}
}

// Load reads the configuration of the workspace at root.
func Load(root *publish.Root) (Config, error) {
	data, err := root.ReadFile(FileName, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		const misnamed = ".dshfs.yml"
		if stat, _ := root.Stat(misnamed); stat.Exists() {
			return Config{}, fmt.Errorf("%s is not read: rename it to %s", misnamed, FileName)
		}
		return Default(), nil
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w: it must be a regular file of at most 1 MiB", FileName, err)
	}
	return Parse(data)
}

// Parse reads the content of a configuration file.
func Parse(data []byte) (Config, error) {
	config := Default()
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var first yaml.Node
	err := yaml.Unmarshal(data, &first)
	if err == nil {
		err = checkWidth(&first)
	}
	if err == nil {
		err = decoder.Decode(&config)
	}
	if err == nil {
		err = checkNoMore(decoder)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return config, nil
	}
	return Config{}, fmt.Errorf("%s: %s: correct it, or remove the file", FileName, explain(err, data))
}

// checkNoMore fails if the decoder has another document that is not empty, whose settings would be ignored.
func checkNoMore(decoder *yaml.Decoder) error {
	var second yaml.Node
	if err := decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("line %d: a second document", second.Line)
	}
	return nil
}

// explain words a parser's error for people, with its line.
func explain(err error, data []byte) string {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if several, ok := errors.AsType[*yaml.TypeError](err); ok {
		problem = several.Errors[0]
	} else if at := pastedText.FindIndex(data); at != nil {
		causes := map[byte]string{
			'\t': "a tab where YAML wants spaces", '`': "a Markdown fence", 0xa0: "a no-break space",
		}
		cause := causes[data[at[1]-1]] // by the last byte of the match
		return fmt.Sprintf("line %d: %s", 1+bytes.Count(data[:at[1]], []byte("\n")), cause)
	}
	for goWording, plain := range map[string]string{
		`field (.*) not found in type .*`: "unknown key $1",
		`cannot unmarshal .* into \[\].*`: "want a list here",
		`cannot unmarshal .* into conf.*`: "want keys and values here",
	} {
		problem = regexp.MustCompile("(?s)"+goWording).ReplaceAllString(problem, plain)
	}
	if !strings.HasPrefix(problem, "line ") {
		problem = "line 1: " + problem // the parser numbers every line but the first
	}
	return problem
}

// pastedText finds what a copy from a web page or another editor brings along, outside comments.
var pastedText = regexp.MustCompile("(?m)^(```| *\t|[^#\n]*\u00a0)")

func checkWidth(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: over %d keys", node.Line, maxKeys)
	}
	for _, child := range node.Content {
		if err := checkWidth(child); err != nil {
			return err
		}
	}
	return nil
}

// Table returns the built-in program table with these additions.
func (p Programs) Table() identity.Programs {
	table := identity.DefaultPrograms()
	for _, list := range []struct {
		role  identity.Role
		names []string
	}{
		{identity.Agent, p.Agents}, {identity.Editor, p.Editors}, {identity.Shell, p.Shells},
		{identity.Wrapper, p.Wrappers}, {identity.Scanner, p.Scanners}, {identity.Filter, p.Filters},
	} {
		table.Add(list.role|identity.Configured, list.names...)
	}
	return table
}

// Pattern is one line in the syntax of .gitignore.
type Pattern string

// UnmarshalYAML implements yaml.Unmarshaler.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) error {
	var matcher gitignore.Matcher
	matcher.AddPatterns([]byte(node.Value), "")
	if node.Kind != yaml.ScalarNode || node.Value == "" || len(matcher.Errors()) > 0 {
		return fmt.Errorf("line %d: want a pattern as in .gitignore, in quotes if * or ! starts it", node.Line)
	}
	*p = Pattern(node.Value)
	return nil
}

// Size is a number of bytes, written like 500MiB.
type Size int64

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	n, err := quantity(node, "a size such as 500MiB", map[string]float64{
		"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "kb": 1e3, "mb": 1e6, "gb": 1e9,
	})
	*s = Size(n)
	return err
}

// String rounds s for people.
func (s Size) String() string {
	value, units := float64(s), []string{"B", "KiB", "MiB", "GiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + units[0]
}

// Age is a span of time, written like 30d.
type Age time.Duration

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *Age) UnmarshalYAML(node *yaml.Node) error {
	const day = float64(24 * time.Hour)
	n, err := quantity(node, "an age such as 30d or 12h", map[string]float64{
		"s": float64(time.Second), "m": float64(time.Minute), "h": float64(time.Hour), "d": day, "w": 7 * day,
	})
	*a = Age(n)
	return err
}

// quantity parses a number with one of the units. want describes that for the error.
func quantity(node *yaml.Node, want string, units map[string]float64) (int64, error) {
	unit := strings.TrimLeft(node.Value, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(node.Value, unit), 64)
	total := number * units[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || total < 1 || total > 1<<62 {
		return 0, fmt.Errorf("line %d: want %s, not %q", node.Line, want, node.Value)
	}
	return int64(total), nil
}
