package httpapi

// putRuns has no label for the workflow, so that the number of series is fixed.
func (a *API) putRuns(to scrape) {
	counts := a.Runs.Counts()
	put(to, "runs_started_total", "Runs started since the server's start, queued ones included.", counts.Started)
	for status, count := range counts.Ended {
		put(to, "runs_ended_total", "Runs ended since the server's start.", count, "status", status)
	}
	put(to, "runs_queued", "Runs that wait for a place.", counts.Queued)
	put(to, "runs_running", "Runs that have begun and not ended.", counts.Running)
	put(to, "runs_waiting", "Those of them in which a message waits for a signal.", counts.Waiting)
	stored := a.Runner.Ledger().Total()
	put(to, "dead_letters", "Dead letters of all workflows, removed ones included.", stored.Letters)
	put(to, "dead_letter_bytes", "What they take of Ordo's own state.", stored.LetterBytes)
	put(to, "workflow_state_bytes", "What unfinished messages, node state and KV_STORE take of it.", stored.StateBytes)
}
