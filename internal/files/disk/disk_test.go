package disk

import "testing"

func TestOf(t *testing.T) {
	space, err := Of(t.TempDir())
	if err != nil || space.Available <= 0 || space.Available > space.Unused || space.Unused > space.Size {
		t.Errorf("got %+v, %v", space, err)
	}
	if space, err := Of(t.TempDir() + "/missing"); err == nil || space != (Space{}) {
		t.Errorf("a missing folder gave %+v, %v", space, err)
	}
}

func TestLacks(t *testing.T) {
	for space, want := range map[Space]bool{
		{}:                                    false,
		{Size: 100, Available: 10}:            false,
		{Size: 100, Available: 9, Unused: 50}: true,
		{Size: 100, Available: 10, Files: 9, FreeFiles: 5}: false,
		{Size: 100, Available: 10, Files: 9, FreeFiles: 4}: true,
	} {
		if got := space.Lacks(10, 5); got != want {
			t.Errorf("%+v gave %t", space, got)
		}
	}
}
