package check

import "testing"

func TestShareOfCores(t *testing.T) {
	for _, test := range []struct {
		cores     float64
		jobs      int
		remaining int64
		want      float64
	}{
		{cores: 16, jobs: 8, remaining: 100, want: 2},
		{cores: 16, jobs: 8, remaining: 22, want: 2},
		{cores: 16, jobs: 8, remaining: 21, want: 4},
		{cores: 16, jobs: 8, remaining: 4, want: 8},
		{cores: 16, jobs: 8, remaining: 1, want: 16},
		{cores: 16, jobs: 8, remaining: 0, want: 16},
		{cores: 2, jobs: 1000, remaining: 5000, want: 0.01},
	} {
		slots := &Slots{Jobs: test.jobs, cores: test.cores}
		slots.Remaining.Store(test.remaining)
		if got := slots.share(); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
