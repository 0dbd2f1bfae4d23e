package integration_test

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// wantGolden compares the text with a file, which UPDATE_GOLDEN=1 rewrites.
func wantGolden(t *testing.T, name, text string) {
	t.Helper()
	path := "testdata/" + name + ".txt"
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), text); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", path, err, diff)
	}
}
