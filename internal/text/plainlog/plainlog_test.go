package plainlog

import (
	"slices"
	"testing"
)

func TestOnlyMessagesFromInfoUpAreShown(t *testing.T) {
	var shown []string
	log := New(func(text string) { shown = append(shown, text) })
	log.Debug("hidden")
	log.With("worker", "a").Info("joined the fleet", "slots", 2)
	log.WithGroup("queue").Error(`"x" is lost`)
	if want := []string{"joined the fleet", `"x" is lost`}; !slices.Equal(shown, want) {
		t.Errorf("got %q", shown)
	}
}
