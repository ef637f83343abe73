//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/identity"
)

// Since 25.04, Ubuntu confines fusermount3 to a list of mountpoints, and a mount elsewhere says only "Permission
// denied". Only root may ask the kernel what it enforces, so this file reads the profile.

const profileDir = "etc/apparmor.d"

var (
	includeLine  = regexp.MustCompile(`^#?include\s+(?:if exists\s+)?<([^>]+)>`)
	variableLine = regexp.MustCompile(`^@\{(\w+)\}\s*\+?=\s*(.*)`)
	mountLine    = regexp.MustCompile(`^(?:audit\s+)?(?:allow\s+)?mount\b(.*?)(?:->\s*"?(.*?)"?)?\s*,$`)
	comment      = regexp.MustCompile(`\s+#.*`)
	notEnforced  = regexp.MustCompile(`^profile\s.*flags=\(.*\b(complain|unconfined|default_allow)\b`)
	typeOption   = regexp.MustCompile(`fstype=([^\s(]+)`)
	readOnly     = regexp.MustCompile(`options=\(?[\w, ]*\bro\b`)
	globToken    = regexp.MustCompile(`@\{\w+\}|\*\*|\[[^]]+\]|/+|.`)
)

// profile is what an AppArmor profile, with all that it includes, says about mounts.
type profile struct {
	variables map[string][]string
	// rules holds each one's filesystem type and mountpoint, as globs.
	rules      [][2]string
	notApplied bool
	read       map[string]bool
}

// checkAppArmor fails if the machine's profile for fusermount3 has no rule that lets it mount at a folder.
func checkAppArmor(machine fs.FS, mountpoint string) error {
	enabled, _ := fs.ReadFile(machine, "sys/module/apparmor/parameters/enabled")
	_, profileErr := fs.Stat(machine, profileDir+"/fusermount3")
	_, disableErr := fs.Lstat(machine, profileDir+"/disable/fusermount3")
	hasProfile, isDisabled := profileErr == nil, disableErr == nil
	if !strings.HasPrefix(string(enabled), "Y") || !hasProfile || isDisabled {
		return nil
	}
	p := profile{variables: map[string][]string{}, read: map[string]bool{}}
	p.include(machine, profileDir+"/fusermount3")
	allows := func(rule [2]string) bool {
		return p.matches(rule[0], "fuse.dshfs") && p.matches(rule[1], mountpoint+"/")
	}
	if p.notApplied || slices.ContainsFunc(p.rules, allows) {
		return nil
	}
	return fmt.Errorf("AppArmor does not let fusermount3 mount at %s: move it under your home folder, "+
		"or have root add `mount fstype=fuse.dshfs -> %[2]q,` and `umount %[2]q,` to /%[3]s/local/fusermount3 "+
		"and run `apparmor_parser -r /%[3]s/fusermount3`",
		identity.Quote(mountpoint), mountpoint+"/", profileDir)
}

// include reads a file, or each one in a folder.
func (p *profile) include(machine fs.FS, name string) {
	if p.read[name] {
		return
	}
	p.read[name] = true
	entries, _ := fs.ReadDir(machine, name)
	for _, entry := range entries {
		p.include(machine, path.Join(name, entry.Name()))
	}
	text, _ := fs.ReadFile(machine, name)
	for line := range strings.Lines(string(text)) {
		line = comment.ReplaceAllString(strings.TrimSpace(line), "")
		p.notApplied = p.notApplied || notEnforced.MatchString(line)
		if found := includeLine.FindStringSubmatch(line); found != nil {
			p.include(machine, path.Join(profileDir, found[1]))
		}
		if found := variableLine.FindStringSubmatch(line); found != nil {
			values := strings.Fields(strings.ReplaceAll(found[2], `"`, ""))
			p.variables[found[1]] = append(p.variables[found[1]], values...)
		}
		if found := mountLine.FindStringSubmatch(line); found != nil && !readOnly.MatchString(found[1]) {
			rule := [2]string{"**", "**"}
			if fsType := typeOption.FindStringSubmatch(found[1]); fsType != nil {
				rule[0] = fsType[1]
			}
			if found[2] != "" {
				rule[1] = found[2]
			}
			p.rules = append(p.rules, rule)
		}
	}
}

// matches reports whether a glob matches. One that it cannot parse does, since a false alarm would mislead the user.
func (p *profile) matches(glob, text string) bool {
	// @{HOME} ends with a slash, so @{HOME}/src has two in a row, which AppArmor takes for one. Doubling each slash of
	// the text lets a pattern with one or with two match.
	matched, err := regexp.MatchString("^"+p.pattern(glob, 0)+"$", strings.ReplaceAll(text, "/", "//"))
	return matched || err != nil
}

// pattern turns a glob into a regular expression.
func (p *profile) pattern(glob string, nesting int) string {
	const deepest = 10 // a variable may name itself
	operators := map[string]string{"**": "[^/].*", "*": "[^/]+", "?": "[^/]", "{": "(?:", ",": "|", "}": ")"}
	if glob == "**" || nesting > deepest {
		return ".*"
	}
	return globToken.ReplaceAllStringFunc(glob, func(token string) string {
		switch {
		case strings.HasPrefix(token, "@{"):
			values := p.variables[strings.Trim(token, "@{}")]
			if values == nil {
				return ".*"
			}
			patterns := convert(values, func(value string) string { return p.pattern(value, nesting+1) })
			return "(?:" + strings.Join(patterns, "|") + ")"
		case token[0] == '/':
			return "/+"
		case token[0] == '[':
			return token
		case operators[token] != "":
			return operators[token]
		}
		return regexp.QuoteMeta(token)
	})
}
