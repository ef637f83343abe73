// Package secrets keeps the passwords and tokens of a project out of the log, and so away from the model.
//
// A project's own programs need its .env files, so the sandbox cannot hide those. Their secret values are redacted
// instead. Start with [Finder.AfterCall].
package secrets

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
)

// maxSecrets bounds what each event is searched for.
const maxSecrets = 1000

// Finder finds one session's secrets. It is safe for concurrent use.
type Finder struct {
	Redact func(...string)
	Dir    string // the workspace
	Warn   func(string)

	mu    sync.Mutex
	known map[string]bool
	read  map[string]os.FileInfo // by path: the version that was searched
}

var (
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)
	// ordinary matches values that are not redacted by themselves, since that would blank ordinary text too.
	ordinary = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`[A-Za-z]{0,20}(?:[-_. /][A-Za-z]{1,20})*`, // words, joined as in a name
		`[^A-Za-z]*`,            // a number
		`(?:~|\.\.?)?/[\w./-]*`, // a path
		`\w+://.*`,              // an address
		`\$\{?[A-Z_]+\}?`,       // a variable
		`-----[A-Z ]+-----`,     // a PEM heading
	}, "|") + `)$`)
	// A word or a number is a secret under one of these names, as it is not under MAX_TOKENS.
	passwordName = regexp.MustCompile(`(?i)(PASSW(OR)?D|PASSPHRASE|SECRET|_PASS|_PWD)$`)
	noPassword   = regexp.MustCompile(`(?i)^(?:|true|false|[$/~].*)$`)
	// credential finds what follows the scheme in an Authorization header.
	credential = regexp.MustCompile(`(?i)\b(?:Bearer|Basic|Token) +([\w.~+/=-]+)`)
	headerName = regexp.MustCompile(`(?i)AUTH|COOKIE|CREDENTIAL`)
	npmToken   = regexp.MustCompile(`(?m)_(?:authToken|auth|password)[ \t]*=[ \t]*["']?([^\s"']+)`)
)

// secretsIn returns the secrets in a variable's value. One of several lines, such as a private key, is redacted line by
// line, since tools show line numbers between them.
func secretsIn(name, value string) (found []string) {
	if m := urlPassword.FindStringSubmatch(value); m != nil {
		if len(m[1]) < sessionlog.MinSecret && !ordinary.MatchString(m[1]) {
			m[1] = m[0] // the password alone is too short to redact, so the user name goes with it
		}
		found = append(found, m[1])
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if config.SecretName(name) && !ordinary.MatchString(line) {
			found = append(found, line)
		}
	}
	return found
}

// OfServer returns the secrets in a variable or header that the user gives an MCP server.
func OfServer(name, value string) (found []string) {
	if headerName.MatchString(name) {
		name = "SECRET"
	}
	for _, m := range credential.FindAllStringSubmatch(value, -1) {
		found = append(found, m[1])
	}
	return append(found, secretsIn(name, value)...)
}

// withName returns the texts that give away a secret which is too short, or too ordinary, to be redacted by itself.
func withName(a config.Assignment) []string {
	plain := ordinary.MatchString(a.Value)
	isPassword := passwordName.MatchString(a.Name) && !noPassword.MatchString(a.Value)
	shortSecret := !plain && len(a.Value) < sessionlog.MinSecret && config.SecretName(a.Name)
	if (plain && isPassword) || shortSecret {
		return []string{a.Written, a.Name + "=" + a.Value}
	}
	return nil
}

// Learn redacts a variable's value if it looks secret.
func (f *Finder) Learn(name, value string) { f.add(name, secretsIn(name, value)) }

func (f *Finder) add(name string, secrets []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, secret := range secrets {
		if f.known[secret] || len(f.known) > maxSecrets {
			continue
		}
		if f.known == nil {
			f.known = map[string]bool{}
		}
		f.known[secret] = true
		if len(f.known) > maxSecrets {
			f.Warn(fmt.Sprintf("there are over %d secrets, so %s and later ones are not redacted", maxSecrets, name))
		} else {
			f.Redact(secret)
		}
	}
}

var dotenvName = regexp.MustCompile(`(?i)^(?:\.env(?:rc|[.-].*)?|.*\.env)$`)

const npmrcName = ".npmrc"

func mentionsSecretFile(text string) bool {
	return strings.Contains(text, ".env") || strings.Contains(text, npmrcName)
}

// LearnNpmrc searches the .npmrc of a folder. It is not hidden, since npm needs its other settings.
func (f *Finder) LearnNpmrc(dir string) {
	for _, m := range npmToken.FindAllStringSubmatch(f.readIfNew(filepath.Join(dir, npmrcName)), -1) {
		f.Learn("NPM_TOKEN", m[1])
	}
}

// LearnFolder searches the .env files and the .npmrc of a folder.
func (f *Finder) LearnFolder(dir string) {
	entries, _ := os.ReadDir(dir) // what dsh cannot list, its tools cannot either
	for _, entry := range entries {
		if strings.Contains(strings.ToLower(entry.Name()), ".env") {
			f.learnFile(filepath.Join(dir, entry.Name()))
		} else if entry.Name() == npmrcName {
			f.LearnNpmrc(dir)
		}
	}
}

func (f *Finder) learnFile(path string) {
	isExample := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(path))
	if isExample || !dotenvName.MatchString(filepath.Base(path)) {
		return
	}
	var weak []string
	for _, a := range config.Assignments(f.readIfNew(path)) {
		f.Learn(a.Name, a.Value)
		weak = append(weak, withName(a)...)
	}
	f.add("those of "+path, notCommitted(f.Dir, weak))
}

// readIfNew returns a file's text, or nothing if this version of it has already been searched.
func (f *Finder) readIfNew(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	isNew := f.noteVersion(path, info)
	if !isNew {
		return ""
	}
	text, err := config.ReadText(path)
	if err != nil && !os.IsPermission(err) {
		f.Warn(fmt.Sprintf("the secrets in a file are not redacted: %v", err))
	}
	return string(text)
}

func (f *Finder) noteVersion(path string, now os.FileInfo) (isNew bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.read == nil {
		f.read = map[string]os.FileInfo{}
	}
	before := f.read[path]
	f.read[path] = now
	return before == nil || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime())
}

// BeforeCall is a tool gate. A command's long output is saved to a file as it comes, so the secrets in the files that
// the command names must be known before it runs.
func (f *Finder) BeforeCall(_ context.Context, call *tool.Call) error {
	if call.Subject.Command != "" {
		f.AfterCall(call, &tool.Result{})
	}
	return nil
}

// AfterCall runs before a result is logged. It searches the workspace's .env, and the
// like in any folder that the call or its result names, if either mentions such a file.
func (f *Finder) AfterCall(call *tool.Call, result *tool.Result) {
	f.learnFile(filepath.Join(f.Dir, ".env"))
	asked := call.Subject.Command + call.Subject.Path
	if !mentionsSecretFile(asked) && !mentionsSecretFile(result.Text) {
		return
	}
	dirs := map[string]bool{f.Dir: true}
	separates := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'\:;,&|<>()=`, r) }
	for i, text := range []string{asked, result.Text} {
		inResult := i == 1
		for word := range strings.FieldsFuncSeq(text, separates) {
			if mentionsSecretFile(word) {
				word = filepath.Dir(word)
			} else if inResult {
				continue // whereas any word of a command may be a folder that it changes to
			}
			if !filepath.IsAbs(word) {
				word = filepath.Join(f.Dir, word)
			}
			dirs[word] = true
		}
	}
	for dir := range dirs {
		f.LearnFolder(dir)
	}
}

// RefusePlaceholder is a tool gate. The model may take the placeholder for a file's real text, and would save it over
// the secret.
func RefusePlaceholder(_ context.Context, call *tool.Call) error {
	saves := call.RunsPrograms() || call.Subject.Like == "write" || call.Subject.Like == "edit"
	if saves && strings.Contains(call.Arguments, sessionlog.Redacted) {
		return sessionlog.Fail(tool.InvalidArgs, "not run: that placeholder stands for a secret which is hidden "+
			"from you, and saving it would erase the secret. Use an edit that leaves that text out")
	}
	return nil
}
