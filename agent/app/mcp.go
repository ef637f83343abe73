package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/secrets"
	"github.com/dshfs/dshfs/internal/agent/tools/mcp"
)

// MCPSettings are those of an mcp row. In Args, Env and Headers, ${NAME} is a variable of the environment, and
// ${workspace} the workspace.
type MCPSettings struct {
	Command        string            `yaml:"command,omitempty"`
	Args           []string          `yaml:"args,omitempty"`
	Env            map[string]string `yaml:"env,omitempty"`
	URL            string            `yaml:"url,omitempty"`
	Headers        map[string]string `yaml:"headers,omitempty"`
	TimeoutMs      int               `yaml:"timeoutMs,omitempty"`
	StartTimeoutMs int               `yaml:"startTimeoutMs,omitempty"`
	// TrustReadOnly lets the tools that the server marks read-only run in plan mode and under read-only.
	TrustReadOnly bool `yaml:"trustReadOnly,omitempty"`
	// Literal leaves ${NAME} as it is, for values that an editor has already filled in.
	Literal bool `yaml:"literal,omitempty"`
}

// Check refuses settings that name no server, or two.
func (c MCPSettings) Check() error {
	switch {
	case (c.Command == "") == (c.URL == ""):
		return errors.New("an MCP server needs either a command or a url")
	case c.URL != "" && (c.Env != nil || c.Args != nil), c.Command != "" && c.Headers != nil:
		return errors.New("args and env go with a command, and headers with a url")
	case min(c.TimeoutMs, c.StartTimeoutMs) < 0:
		return errors.New("a timeout cannot be negative")
	case c.URL != "":
		_, err := config.ParseEndpoint(c.URL)
		return err
	}
	return nil
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// Client returns the client for a server. It runs in the home folder, since
// a launcher such as npx would prefer a program that the repository supplies.
func (c MCPSettings) Client(l *Launch, name, workspace string, env []string) (_ *mcp.Client, unset error) {
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(mention string) string {
			value, set := l.Env[mention[2:len(mention)-1]]
			switch {
			case c.Literal:
				return mention
			case mention == "${workspace}":
				return workspace
			case !set:
				unset = fmt.Errorf("%s is not set", mention)
			}
			return value
		})
	}
	client := &mcp.Client{
		Name: name, Dir: l.Home, Env: append(env, "PATH="+l.trustedPath()),
		URL: c.URL, Headers: map[string]string{}, TrustReadOnly: c.TrustReadOnly,
		Timeout:      milliseconds(cmp.Or(c.TimeoutMs, 60_000)),
		StartTimeout: milliseconds(cmp.Or(c.StartTimeoutMs, 30_000)),
	}
	if c.Command != "" {
		client.Argv = []string{tool.ExpandHome(c.Command)}
	}
	for _, arg := range c.Args {
		client.Argv = append(client.Argv, expand(arg))
	}
	for _, key := range slices.Sorted(maps.Keys(c.Env)) {
		client.Env = append(client.Env, key+"="+expand(c.Env[key]))
	}
	for key, value := range c.Headers {
		client.Headers[key] = expand(value)
	}
	return client, unset
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// applyMCP gives each agent a server process of its own, so that the mount can tell whose writes are whose. Only the
// first agent asks for the list of tools. The others start their server when they first call one.
func applyMCP(s *kernel.Scope, l *Launch, c MCPSettings) error {
	name := strings.TrimPrefix(s.ID, config.InstalledPrefix)
	client, setupErr := c.Client(l, name, kernel.Use(s, FilesKey).Dir(), l.childEnv(s, nil)())
	// A server may print what it was given, and its errors go to the model.
	log := kernel.Use(s, LogKey)
	for _, entry := range client.Env[len(client.Env)-len(c.Env):] {
		name, value, _ := strings.Cut(entry, "=")
		log.Redact(secrets.OfServer(name, value)...)
	}
	for name, value := range client.Headers {
		log.Redact(secrets.OfServer(name, value)...)
	}
	if setupErr == nil && client.Argv != nil && l.runsWorkspaceCode(client.Argv) {
		// The repository or the model may have written this code, so it runs in the sandbox, as a command would.
		argv := append([]string{"/usr/bin/env", "PATH=" + l.Env["PATH"]}, client.Argv...)
		client.Argv, setupErr = kernel.Use(s, SandboxKey).Wrap(kernel.Use(s, GateKey).Policy, argv)
	}
	s.Defer(client.Close)
	listing, _ := once(l, s.ID, func() (listing mcp.Listing, err error) {
		err = setupErr
		if err == nil {
			listing, err = client.List(context.Background())
		}
		if err != nil {
			l.Warn(fmt.Sprintf("the MCP server %s is left out: %v", name, err))
			return nil, err
		}
		if _, err := client.Tools(listing); err != nil {
			l.Warn(fmt.Sprintf("the MCP server %s: %v", name, err))
		}
		return listing, nil
	})
	tools, _ := client.Tools(listing)
	return addTools(s, tools...)
}
