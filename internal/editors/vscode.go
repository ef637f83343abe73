package editors

import (
	"archive/zip"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed vscode/package.json vscode/dist
var extension embed.FS

const extensionID = "dshfs.dshfs"

// vscodeCommands are the editors that are built on VS Code.
var vscodeCommands = []string{"code", "code-insiders", "code-oss", "codium", "cursor", "windsurf", "code-server"}

// FindVSCodes returns the commands of those editors that are on PATH.
func FindVSCodes() ([]string, error) {
	found := slices.DeleteFunc(slices.Clone(vscodeCommands), func(command string) bool {
		_, err := exec.LookPath(command)
		return err != nil
	})
	if len(found) == 0 {
		return nil, fmt.Errorf(
			"none of %s is on PATH: in the editor, run \"Shell Command: Install 'code' command in PATH\"",
			strings.Join(vscodeCommands, ", "))
	}
	return found, nil
}

// InstallExtension has one editor install the extension, which then runs the program dshfs.
func InstallExtension(ctx context.Context, editor, dshfs string) error {
	dir, err := os.MkdirTemp("", "dshfs-extension-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "dshfs.vsix"))
	if err != nil {
		return err
	}
	if err := errors.Join(writePackage(file, dshfs), file.Close()); err != nil {
		return err
	}
	return run(ctx, editor, "--install-extension", file.Name(), "--force")
}

// RemoveExtension has one editor remove the extension, if it has it.
func RemoveExtension(ctx context.Context, editor string) error {
	listed, err := exec.CommandContext(ctx, editor, "--list-extensions").Output()
	if err != nil || !slices.Contains(strings.Fields(string(listed)), extensionID) {
		return err
	}
	return run(ctx, editor, "--uninstall-extension", extensionID)
}

func run(ctx context.Context, editor string, args ...string) error {
	if output, err := exec.CommandContext(ctx, editor, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", editor, args[0], err, strings.TrimSpace(string(output)))
	}
	return nil
}

// writePackage writes a VSIX, which is a zip file with the extension's files in a folder named "extension".
func writePackage(out io.Writer, dshfs string) error {
	manifest, _ := extension.ReadFile("vscode/package.json") // it is embedded
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(manifest, &fields); err != nil {
		return err
	}
	for _, onlyForBuilding := range []string{"scripts", "dependencies", "devDependencies"} {
		delete(fields, onlyForBuilding)
	}
	manifest, _ = json.MarshalIndent(fields, "", "  ")
	files := map[string][]byte{"package.json": manifest, "program.txt": []byte(dshfs)}
	built, _ := fs.Glob(extension, "vscode/dist/*")
	for _, name := range built {
		files[path.Base(name)], _ = extension.ReadFile(name)
	}
	archive := zip.NewWriter(out)
	for name, content := range files {
		entry, err := archive.Create("extension/" + name)
		if err == nil {
			_, err = entry.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
