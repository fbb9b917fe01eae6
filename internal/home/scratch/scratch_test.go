package scratch

import (
	"context"
	"errors"
	"os"
	"testing"
)

// engine holds the owners that have a container.
type engine map[string]bool

func (e engine) remove(_ context.Context, owner string) error {
	delete(e, owner)
	return nil
}

func open(t *testing.T, root string, removeContainers RemoveContainers) *Area {
	t.Helper()
	area, err := Open(t.Context(), root, removeContainers)
	if err != nil {
		t.Fatal(err)
	}
	return area
}

// die does what the kernel does for a killed process.
func (a *Area) die() { _ = a.alive.Close() }

func wantCleared(t *testing.T, last *Area, root string, containers engine) {
	t.Helper()
	err := last.Close(t.Context(), containers.remove)
	if areas, _ := os.ReadDir(root); err != nil || len(areas)+len(containers) > 0 {
		t.Errorf("left the areas %v and the containers %v: %v", areas, containers, err)
	}
}

func TestAContainerThatAppearsAfterTheSweepIsRemoved(t *testing.T) {
	for _, heirDies := range []bool{false, true} {
		root, containers := t.TempDir()+"/scratch", engine{}
		killed := open(t, root, containers.remove)
		killed.die()
		heir := open(t, root, containers.remove)
		containers[killed.Owner] = true
		if heirDies {
			heir.die()
			heir = open(t, root, containers.remove)
		}
		wantCleared(t, heir, root, containers)
	}
}

func TestAnAreaOutlastsAnEngineThatIsDown(t *testing.T) {
	root, containers := t.TempDir()+"/scratch", engine{}
	down := func(context.Context, string) error { return errors.New("no answer") }
	for range 2 {
		area := open(t, root, down)
		if containers[area.Owner] = true; area.Close(t.Context(), down) == nil {
			t.Error("the containers were said to be removed")
		}
	}
	wantCleared(t, open(t, root, containers.remove), root, containers)
}
