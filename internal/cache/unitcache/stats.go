package unitcache

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"path/filepath"

	"cratequake/internal/cache/unitcache/supervisor"
)

// Stats is what the store did for one build. A unit is a run of rustc or of a build script.
type Stats struct {
	// Compiled holds the keys of the units that ran and were stored, failures included.
	Compiled []string `json:"compiled,omitempty"`
	// ScriptsRun is how many of those were build scripts; the others are runs of rustc.
	ScriptsRun int `json:"scripts_run"`
	// Reused and Replayed count the successes and the failures that came from the store.
	Reused   int `json:"reused"`
	Replayed int `json:"replayed"`
	// CompiledC and ReusedC count the files of C and C++ in the build scripts that ran.
	CompiledC int `json:"compiled_c"`
	ReusedC   int `json:"reused_c"`
	// Plain says, as "PACKAGE: why", which downloaded units were left to the plain pass. So were their dependents.
	Plain []string `json:"plain,omitempty"`
}

// ReadStats reads what a build left in its Inputs.Scratch. It is all zero for one that did not use the store.
func ReadStats(scratch string) Stats {
	var stats Stats
	journal, _ := os.ReadFile(filepath.Join(runDir(scratch), path.Base(supervisor.JournalPath)))
	for line := range bytes.Lines(journal) {
		var event supervisor.Event
		if json.Unmarshal(line, &event) != nil {
			continue
		}
		switch event.Outcome {
		case supervisor.Compiled:
			if stats.Compiled = append(stats.Compiled, event.Key); event.Script {
				stats.ScriptsRun++
			}
		case supervisor.Reused:
			stats.Reused++
		case supervisor.Replayed:
			stats.Replayed++
		case supervisor.CompiledC:
			stats.CompiledC++
		case supervisor.ReusedC:
			stats.ReusedC++
		case supervisor.LeftPlain:
			stats.Plain = append(stats.Plain, event.Package+": "+event.Why)
		}
	}
	return stats
}
