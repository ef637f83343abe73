package permit

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"github.com/dshfs/dshfs/agent/tool"
)

// Action is what a rule does with a call.
type Action string

// The actions, mildest first.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

var actions = []Action{Allow, Ask, Deny}

func stricter(a, b Action) Action {
	return actions[max(slices.Index(actions, a), slices.Index(actions, b))]
}

// Rule applies to the calls that match all of its patterns.
type Rule struct {
	Tool    string `yaml:"tool"`    // a glob on the tool's name
	Path    string `yaml:"path"`    // as in .gitignore: absolute, from the workspace, or a bare name at any depth
	Command string `yaml:"command"` // a simple command, in which * is any text
	Host    string `yaml:"host"`    // a glob on the host that web_fetch contacts
	Action  Action `yaml:"action"`
}

// Rules are read in order, and the last that matches wins. With no match, a call is allowed.
type Rules []Rule

// Check refuses a rule that could never do what it seems to.
func (rules Rules) Check() error {
	for i, r := range rules {
		badHost := strings.ContainsAny(r.Host, "/:") || !doublestar.ValidatePattern(r.Host)
		switch {
		case !slices.Contains(actions, r.Action):
			return fmt.Errorf("rule %d: the action must be allow, ask or deny", i+1)
		case r.Path != "" && r.Command != "":
			return fmt.Errorf("rule %d: give a path or a command, not both", i+1)
		case r.Host != "" && (badHost || r.Path != "" || r.Command != ""):
			return fmt.Errorf(
				"rule %d: a host is a name such as *.example.com, with no scheme, port, path or command", i+1)
		case !doublestar.ValidatePattern(r.Tool) || !doublestar.ValidatePattern(r.Path):
			return fmt.Errorf("rule %d: a pattern has an unclosed bracket", i+1)
		}
	}
	return nil
}

// query is one thing to decide: a tool by any of its names, and one path, simple command or host.
type query struct {
	tools               []string
	root                string // the workspace
	path, command, host string
}

func (rules Rules) decide(q query) Action {
	for _, r := range slices.Backward(rules) {
		if r.matches(q) {
			return r.Action
		}
	}
	return Allow
}

// matches reports whether every pattern that the rule has matches. A rule for a path never matches a query without
// one, and likewise for a host and a command.
func (r Rule) matches(q query) bool {
	named := func(name string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(r.Tool), strings.ToLower(name))
	}
	if r.Tool != "" && !slices.ContainsFunc(q.tools, named) {
		return false
	}
	if r.Path != "" && (q.path == "" || !matchPath(r.Path, q.root, q.path)) {
		return false
	}
	if r.Host != "" && (q.host == "" || !doublestar.MatchUnvalidated(strings.ToLower(r.Host), q.host)) {
		return false
	}
	return r.Command == "" || (q.command != "" && matchCommand(r.Command, q.command))
}

// matchPath also matches everything below a folder that the pattern names.
func matchPath(pattern, root, path string) bool {
	pattern = strings.TrimSuffix(pattern, "/")
	switch {
	case filepath.IsAbs(pattern):
	case strings.Contains(pattern, "/"):
		pattern = strings.TrimPrefix(pattern, "./")
		if rel, err := filepath.Rel(root, path); err == nil {
			path = rel
		}
	default:
		pattern = "**/" + pattern
		path = tool.Display(root, path) // so that the folders above the workspace do not match
	}
	return doublestar.MatchUnvalidated(pattern+"/**", filepath.ToSlash(path))
}

// matchCommand lets a final " *" match no arguments too, so "git push *" covers "git push".
func matchCommand(pattern, command string) bool {
	stem, open := strings.CutSuffix(strings.Join(strings.Fields(pattern), " "), " *")
	expr := strings.ReplaceAll(regexp.QuoteMeta(stem), `\*`, ".*")
	if open {
		expr += "( .*)?"
	}
	matched, _ := regexp.MatchString("(?s)^"+expr+"$", command) // quoted, so valid
	return matched
}

// decideScript gives a script the strictest verdict of its simple commands,
// those in pipelines, substitutions and function bodies included.
func (rules Rules) decideScript(q query, script string) Action {
	if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Command != "" }) {
		return rules.decide(q)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return stricter(rules.decide(q), Ask) // bash would still run the lines before the error
	}
	verdict := Allow
	commands := 0
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			q.command = commandText(script, call.Args)
			verdict = stricter(verdict, rules.decide(q))
			commands++
		}
	}
	if commands == 0 {
		return rules.decide(q)
	}
	return verdict
}

var quoting = strings.NewReplacer(`"`, "", `'`, "", "\\\n", "", `\`, "")

// commandText joins a command's words with single spaces and without quotes.
func commandText(script string, words []*syntax.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = quoting.Replace(script[word.Pos().Offset():word.End().Offset()])
	}
	return strings.Join(texts, " ")
}
