// Winnow is a drop-in go test that runs only the tests a change can affect.
package main

import (
	"os"

	"github.com/winnow/winnow/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
