// Package plainlog shows a structured log to people. Its messages are whole sentences, so their attributes are left out.
package plainlog

import (
	"context"
	"log/slog"
)

// New returns a logger that gives show the message of each record, from the level Info up.
func New(show func(string)) *slog.Logger { return slog.New(handler(show)) }

type handler func(string)

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h handler) WithAttrs([]slog.Attr) slog.Handler             { return h }
func (h handler) WithGroup(string) slog.Handler                  { return h }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h(record.Message)
	return nil
}
