//go:build manual

package main

import "github.com/dshfs/dshfs/internal/release/manual"

func init() { manual.WriteAndExit(rootCommand()) }
