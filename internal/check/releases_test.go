package check

import "testing"

func TestLowestReleaseFindsEveryBoundary(t *testing.T) {
	const releases = 40
	for boundary := range releases + 1 {
		tries := 0
		found, _, err := LowestRelease(releases, func(i int) (ReleaseOutcome, error) {
			tries++
			if i < boundary {
				return FailsAlike, nil
			}
			return Builds, nil
		})
		if err != nil || found != boundary || tries > 10 || (boundary == 0 && tries > 1) {
			t.Errorf("boundary %d: found %d in %d tries, %v", boundary, found, tries, err)
		}
	}
}
