package setup

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"
)

var (
	//go:embed plugins/opencode.ts
	opencodePlugin string
	//go:embed plugins/pi.ts
	piPlugin string
	//go:embed plugins/report.ts
	reportModule string
)

// plugin is the source of a plugin that imports report.ts.
type plugin string

// set returns the plugin with report.ts inlined. It has to be one file, since the agent would load a second file in
// that folder as another plugin.
func (p plugin) set(_, dshfs, _ string, remove bool) (string, error) {
	if remove {
		return "", nil
	}
	quoted, _ := json.Marshal(dshfs)
	module := strings.NewReplacer(
		`command = "dshfs"`, "command = "+string(quoted),
		"\nexport ", "\n",
	).Replace(reportModule)
	return regexp.MustCompile(`import .* from "./report.ts";\r?\n`).ReplaceAllLiteralString(string(p), module), nil
}

func (plugin) program(content string) (dshfs string) {
	_, rest, _ := strings.Cut(content, "const command = ")
	_ = json.NewDecoder(strings.NewReader(rest)).Decode(&dshfs)
	return dshfs
}
