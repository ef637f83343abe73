package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// output is where a report goes: JSON, or text with colour and a pager as git has them.
type output struct {
	json, noPager bool
	color         string

	*bufio.Writer
	terminal, colored bool
}

// reportFlags adds the flags that every report has.
func reportFlags(cmd *cobra.Command) *output {
	out := &output{}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON")
	cmd.Flags().StringVar(&out.color, "color", "auto", "use colour: auto, always or never")
	cmd.Flags().Lookup("color").NoOptDefVal = "always"
	cmd.Flags().BoolVar(&out.noPager, "no-pager", false, "do not start a pager")
	return out
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// report prints value as JSON if that was asked for, and otherwise calls text.
func (o *output) report(value any, text func()) error {
	if o.color != "auto" && o.color != "always" && o.color != "never" {
		return usageError("--color takes auto, always or never, not %q", o.color)
	}
	if o.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	o.terminal = isTerminal(os.Stdout)
	wantsColor := o.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	o.colored = o.color == "always" || o.color == "auto" && wantsColor
	var sink io.Writer = os.Stdout
	if o.terminal && !o.noPager {
		if pager, input := startPager(); pager != nil {
			sink = input
			defer pager.Wait() //nolint:errcheck // quitting early is no failure
			defer input.Close()
		}
	}
	o.Writer = bufio.NewWriter(sink)
	text()
	err := o.Flush()
	if sink != io.Writer(os.Stdout) {
		return nil // the user may have quit the pager before the end
	}
	return err
}

// startPager starts the user's pager, and returns it with its input. It returns nil if there is none to start.
func startPager() (*exec.Cmd, io.WriteCloser) {
	configured, _ := exec.Command("git", "var", "GIT_PAGER").Output()
	words := strings.Fields(cmp.Or(os.Getenv("DSHFS_PAGER"), string(configured), "cat"))
	if len(words) == 0 || words[0] == "cat" {
		return nil, nil
	}
	if _, err := exec.LookPath(words[0]); err != nil && len(words) == 1 {
		return nil, nil
	}
	pager := exec.Command("sh", "-c", cmp.Or(os.Getenv("DSHFS_PAGER"), string(configured)))
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	pager.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...)
	input, err := pager.StdinPipe()
	if err != nil {
		return nil, nil
	}
	if err := pager.Start(); err != nil {
		return nil, nil
	}
	return pager, input
}

const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// paint makes text safe for a terminal, and colours it.
func (o *output) paint(color, text string) string {
	if o.terminal {
		text = printable(text)
	}
	if !o.colored || color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[m"
}

func (o *output) line(format string, args ...any) { fmt.Fprintf(o, format+"\n", args...) }

// diff prints a unified diff, which stays a valid patch when it is piped.
func (o *output) diff(diff string) {
	for line := range strings.Lines(diff) {
		color := map[byte]string{'+': green, '-': red, '@': cyan}[line[0]]
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ") {
			color = bold
		}
		o.line("%s", o.paint(color, strings.TrimSuffix(line, "\n")))
	}
}

// printable spells out the characters that a terminal would obey.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r):
			out.WriteRune(r)
		case r < ' ':
			out.WriteString("^" + string('@'+r))
		default:
			fmt.Fprintf(&out, "<U+%04X>", r)
		}
	}
	return out.String()
}

// exact is a string that survives JSON byte for byte. A byte that is not UTF-8
// becomes a lone surrogate, U+DC80 to U+DCFF, as in Python's surrogateescape.
type exact string

func (s exact) MarshalJSON() ([]byte, error) { //nolint:unparam // json.Marshaler
	out := []byte{'"'}
	for rest := string(s); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch escape := strings.IndexRune("\"\\\n\t\r", r); {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\udc%02x`, rest[0])
		case escape >= 0:
			out = append(out, '\\', `"\ntr`[escape])
		case unicode.IsControl(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, rest[:size]...)
		}
		rest = rest[size:]
	}
	return append(out, '"'), nil
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// listSome names the first few paths, and says how many more there are.
func listSome(paths []string, limit int, name func(string) string) string {
	names := strings.Join(convert(paths[:min(len(paths), limit)], name), ", ")
	if len(paths) > limit {
		names += fmt.Sprintf(" and %d more", len(paths)-limit)
	}
	return names
}

// convert maps a list. Its result is never nil, so that an empty list is [] in JSON, and not null.
func convert[From, To any](list []From, each func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = each(item)
	}
	return out
}
