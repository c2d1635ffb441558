package hint

import "testing"

func TestCommandsAreSpelledAsTheProgramWasStarted(t *testing.T) {
	t.Chdir("../../..")
	for program, want := range map[string]string{
		"/tmp/go-build123/b001/exe/ordo": "go run ./cmd/ordo",
		"./ordo":                         "./ordo",
		"/my tools/ordo":                 "'/my tools/ordo'",
	} {
		if got := Program(program); got != want {
			t.Errorf("for %s got %s, want %s", program, got, want)
		}
	}
}
