// Package editors holds what connects each editor to `dshfs lsp`, and installs it. Neovim and Emacs get one file each
// (PluginFor), and VS Code gets an extension (vscode.go). The extension's source is in vscode/src, and `npm run build`
// in vscode/ makes the bundle in vscode/dist that is embedded here.
package editors

import (
	"cmp"
	_ "embed"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

var (
	//go:embed dshfs.lua
	neovim string
	//go:embed dshfs.el
	emacs string
)

// VSCode names the editors that take the extension, for `dshfs setup`.
const VSCode = "vscode"

// Names lists the editors that can be set up.
func Names() []string { return []string{"emacs", "nvim", VSCode} }

// Plugin is one file that connects an editor.
type Plugin struct {
	Path, Content string
	// Next is what the user has to do afterwards.
	Next string
}

// PluginFor returns an editor's plugin, which runs the program dshfs. It is false for an editor that has none.
func PluginFor(editor, dshfs, home string) (Plugin, bool) {
	config := filepath.Join(home, ".config")
	if runtime.GOOS == "windows" {
		config = os.Getenv("LOCALAPPDATA")
	}
	config = cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config)
	// Lua and Emacs Lisp both end a string at a quote, and escape with a backslash.
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(dshfs) + `"`
	switch editor {
	case "nvim":
		path := filepath.Join(config, cmp.Or(os.Getenv("NVIM_APPNAME"), "nvim"), "plugin", "dshfs.lua")
		content := strings.Replace(neovim, `program = "dshfs"`, "program = "+quoted, 1)
		return Plugin{path, content, "Restart Neovim."}, true
	case "emacs":
		// The file does not go in Emacs's own folder, since creating that folder would change which init file Emacs
		// reads.
		path := filepath.Join(config, "dshfs", "dshfs.el")
		content := strings.Replace(emacs, `dshfs-program "dshfs"`, "dshfs-program "+quoted, 1)
		return Plugin{path, content, "Add this to your Emacs init file: (load " + strconv.Quote(path) + ")"}, true
	}
	return Plugin{}, false
}
