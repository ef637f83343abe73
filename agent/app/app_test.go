package app_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/scripted"
)

// A program of your own can put other code behind any row.
func ExampleStart() {
	type args struct {
		Name string `json:"name"`
	}
	greeter := kernel.Plugin{Apply: func(s *kernel.Scope) error {
		greet := tool.New(tool.Tool{Name: "greet"}, func(_ context.Context, _ *tool.Call, a args) (tool.Result, error) {
			return tool.Result{Text: "hello, " + a.Name}, nil
		})
		s.Defer(kernel.Use(s, app.ToolsKey).Tools.Add(greet))
		return nil
	}}

	server := scripted.New(scripted.Steps(scripted.Use("greet", args{"you"}), scripted.Say("done")))
	defer server.Close()
	dir, _ := os.MkdirTemp("", "example-")
	defer os.RemoveAll(dir)
	session, err := app.Start(&app.Launch{
		Selection: config.Selection{Home: filepath.Join(dir, "home"), Preset: "minimal"}, Dir: dir, Warn: func(string) {},
		Env:     config.Env{"DEEPSEEK_BASE_URL": server.URL, "DEEPSEEK_API_KEY": scripted.Key},
		Plugins: map[string]kernel.Plugin{"tool-bash": greeter},
	})
	if err != nil {
		panic(err)
	}
	defer session.Close()

	err = session.Followup(sessionlog.HumanMessage("say hello"))
	end, _ := session.Run(context.Background())
	last := server.Requests()[1]
	fmt.Println(err, end.Kind, last.ToolNames(), last.Results())
	// Output: <nil> completed [greet str_replace_editor] [hello, you]
}
