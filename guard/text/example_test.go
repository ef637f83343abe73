package text_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
)

// Two actors edit one file. The slower one is refused, learns why, and tries again.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	_ = os.Mkdir(dir+"/.dshfs", 0o700) // marks the workspace, as .git would
	alice, _ := text.Open(dir, "alice")
	defer alice.Close()
	bob, _ := text.Open(dir, "bob")
	defer bob.Close()

	created, err := alice.Write(ctx, "todo.txt", "fix the bug\n", guard.CreateIfAbsent())
	if err != nil {
		log.Fatal(err)
	}
	read, _ := bob.Read(ctx, "todo.txt")
	if _, err := bob.Edit(ctx, "todo.txt", text.Edit{Old: "bug", New: "bugs"}, guard.ReplaceIfUnchanged(read.Mark)); err != nil {
		log.Fatal(err)
	}

	edit := text.Edit{Old: "fix", New: "find"}
	_, err = alice.Edit(ctx, "todo.txt", edit, guard.ReplaceIfUnchanged(created.Mark))
	if refused, ok := errors.AsType[*guard.Error](err); ok && refused.Refusal != nil {
		fmt.Print(string(refused.Code), "\n", refused.Refusal.Diff)
		result, _ := alice.Edit(ctx, "todo.txt", edit, guard.ReplaceIfUnchanged(refused.Refusal.Current))
		fmt.Print(result.After)
	}
	// Output:
	// FS_STALE_VERSION
	// --- a/todo.txt
	// +++ b/todo.txt
	// @@ -1 +1 @@
	// -fix the bug
	// +fix the bugs
	// find the bugs
}

// A compare-and-swap loop on the bare version.
func ExampleService_Write() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	_ = os.WriteFile(dir+"/log", []byte("first\n"), 0o644)
	files, _ := text.Open(dir, "")
	defer files.Close()

	for {
		file, err := files.Read(ctx, "log")
		if err != nil {
			log.Fatal(err)
		}
		result, err := files.Write(ctx, "log", file.Text+"second\n", guard.ReplaceIfVersion(file.Mark.Version))
		if !errors.Is(err, guard.StaleVersion) {
			fmt.Printf("%q %v\n", result.After, err)
			break
		}
	}
	// Output: "first\nsecond\n" <nil>
}
