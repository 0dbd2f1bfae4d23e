package handler

import "context"

// warm opens the watches that all drains share, so that the first does not wait for them.
// A drain reports any failure itself.
func (h *handler) warm(ctx context.Context) {
	view := h.Termination.Watcher.Watch(func() {})
	defer view.Close()
	_, _ = view.Budgets(ctx, "")
	_, _ = view.Replicas(ctx)
}
