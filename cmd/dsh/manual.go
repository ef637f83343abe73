//go:build manual

package main

import "github.com/dshfs/dshfs/release/manual"

func init() { manual.WriteAndExit(newRoot(nil)) }
