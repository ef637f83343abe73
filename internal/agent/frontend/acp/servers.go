package acp

import (
	"errors"
	"fmt"
	"regexp"

	sdk "github.com/coder/acp-go-sdk"
	"go.yaml.in/yaml/v3"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
)

var notInName = regexp.MustCompile(`[^\w-]+`)

// launchIn returns the launch of a session in the editor's folder, with the editor's MCP servers.
func (a *agent) launchIn(cwd string, servers []sdk.McpServer) (launch app.Launch, err error) {
	launch = a.launch
	if launch.Dir, err = realDir(cwd); err != nil || len(servers) == 0 {
		return launch, err
	}
	var rows []map[string]any
	taken := map[string]bool{}
	for _, server := range servers {
		var name string
		settings := app.MCPSettings{Literal: true, Env: map[string]string{}, Headers: map[string]string{}}
		switch {
		case server.Stdio != nil:
			name, settings.Command, settings.Args = server.Stdio.Name, server.Stdio.Command, server.Stdio.Args
			for _, variable := range server.Stdio.Env {
				settings.Env[variable.Name] = variable.Value
			}
		case server.Http != nil:
			name, settings.URL = server.Http.Name, server.Http.Url
			for _, header := range server.Http.Headers {
				settings.Headers[header.Name] = header.Value
			}
		default:
			return launch, invalid(errors.New("dsh reaches MCP servers over stdio and streamable HTTP only"))
		}
		// The editor's name for a server is only a label. It need not be unique, and may have characters that a
		// plugin's id may not.
		plain := config.InstalledPrefix + "editor-" + notInName.ReplaceAllString(name, "-")
		id := plain
		for n := 2; taken[id]; n++ {
			id = fmt.Sprintf("%s-%d", plain, n)
		}
		taken[id] = true
		rows = append(rows, map[string]any{"id": id, "name": "mcp", "config": settings})
	}
	launch.Layer, err = yaml.Marshal([]any{map[string]any{"insert": rows}})
	return launch, err
}
