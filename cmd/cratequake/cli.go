package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cratequake/internal/app"
	"cratequake/internal/home"
	"cratequake/internal/text/redact"
)

// cli holds what commands share.
type cli struct {
	ctx      context.Context
	homeFlag string
	json     bool
	// started is set once the command line has been understood.
	started bool
	// defaulted names the flags that took their values from the environment or a cratequake.toml.
	defaulted []string
	screen    *screen
	// app gets its folders just before a command's body runs.
	app *app.App
}

func newCLI(ctx context.Context) *cli {
	a := &cli{ctx: ctx, screen: newScreen(os.Stdout, os.Stderr)}
	a.app = &app.App{Notice: a.notice, Download: a.screen.download}
	return a
}

// action adapts a command's body to cobra.
func (a *cli) action(body func(args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		a.started = true
		if err := a.applyDefaults(command, args); err != nil {
			return err
		}
		if a.app.Dirs, err = home.Find(a.homeFlag); err != nil {
			return err
		}
		return a.runOrLaunch(command, args, body)
	}
}

func (a *cli) notice(text string) {
	a.screen.remark("cratequake: " + redact.Secrets(text))
}

// printf writes for people. Under --json that goes to stderr, to keep stdout clean.
func (a *cli) printf(format string, args ...any) {
	a.screen.write(fmt.Sprintf(format, args...), a.json)
}

// emit writes one JSON line.
func emit[T any](a *cli, value T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := a.screen.stdout.Write(redact.JSON(line.Bytes()))
	return err
}

// answer writes a value as JSON or, without --json, the text that says the same.
func answer[T any](a *cli, value T, format string, args ...any) error {
	if a.json {
		return emit(a, value)
	}
	a.printf(format, args...)
	return nil
}

// answerTable writes each value as JSON or, without --json, as a row of a table. Tabs part the cells.
func answerTable[T any](a *cli, values []T, header string, row func(T) string) (err error) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, header)
	for _, value := range values {
		_, _ = fmt.Fprintln(table, row(value))
		if a.json {
			err = errors.Join(err, emit(a, value))
		}
	}
	if !a.json {
		err = table.Flush()
		a.printf("%s", text.String())
	}
	return err
}
