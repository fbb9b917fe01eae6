package results

import (
	"context"
	"encoding/json"
)

// Reopen makes those subjects pending again that met a limit which is now higher. The limits are as in Result.SizeLimits.
// Their results stay until new ones replace them.
func (s *Store) Reopen(ctx context.Context, experiment string, limits map[string]int64) error {
	// A refusal by an earlier release names the flag, and not the value that it had.
	const update = `UPDATE subjects SET final = 0 WHERE experiment = ` + experimentID + ` AND final AND EXISTS (
		SELECT 1 FROM results, json_each(?) AS now WHERE subject = subjects.id AND instr(result, '--max-') AND now.value > coalesce(
			json_extract(result, '$.size_limits."' || now.key || '"'),
			CASE WHEN verdict = 'broken' AND instr(json_extract(result, '$.detail'), now.key) THEN 0 END))`
	encoded, err := json.Marshal(limits)
	if err == nil {
		_, err = s.db.ExecContext(ctx, update, experiment, string(encoded))
	}
	return err
}
