package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/pkg/iam"
)

// run is one attempt to carry out a plan.
type run struct {
	*plan
	imports importAbility
	// files is the right to write the deliveries' files. A copy has no deliveries.
	files *secretfile.Reservation
	// awaitingStep holds the deliveries that must wait for a step to send their secret.
	awaitingStep map[entryID]*delivery
	// isKnownAlone waits for a first look, and says whether an application's new user has its key and nothing else.
	isKnownAlone func() bool

	// mutex guards the fields below it.
	mutex sync.Mutex
	// stepsLeft counts the steps that each entry still needs.
	stepsLeft   map[entryID]int
	done, total int
	// sentSecrets holds each delivery whose secret went out, and says whether it is known to have arrived.
	sentSecrets map[*delivery]bool
	suspended   map[string]bool
	// newUsers are those that the run has made, or may have.
	newUsers []iam.User
	// mayHaveWritten is false for as long as it is certain that nothing has changed.
	mayHaveWritten bool
}

func newRun(planned *plan) *run {
	r := &run{
		plan:         planned,
		awaitingStep: map[entryID]*delivery{},
		stepsLeft:    map[entryID]int{},
		sentSecrets:  map[*delivery]bool{},
		suspended:    map[string]bool{},
	}
	for _, user := range suspendedUsers(planned.current.State) {
		r.suspended[user] = true
	}
	return r
}

// execute carries out the plan. The outcome is complete even if it fails.
func (r *run) execute(ctx context.Context) (Outcome, error) {
	err := r.runPhases(ctx)
	r.unstageFiles(err == nil)
	outcome := r.outcome()
	if err == nil || !outcome.Changed {
		return outcome, err
	}
	if errors.Is(err, iam.NameTaken) && len(outcome.Suspended) == 0 {
		return outcome, err // The same run would fail again.
	}
	hint := "Run it again to finish."
	if len(outcome.Suspended) > 0 {
		hint += fmt.Sprintf(" Until then %s, such as %s, will have no access.",
			phrase.Count(len(outcome.Suspended), "user"), outcome.Suspended[0])
	}
	failure := iam.AsError(err)
	return outcome, failure.WithHint("%s", strings.TrimSpace(failure.Hint+"\n"+hint))
}

func (r *run) runPhases(ctx context.Context) error {
	steps := r.schedule(false)
	if err := r.stageFiles(ctx); err != nil {
		r.countSteps(steps)
		return err
	}
	r.imports = r.probeImport(ctx, steps)
	if r.imports.mustEnableToEdit {
		steps = r.schedule(true)
	}
	r.countSteps(steps)
	if err := r.deliverExistingSecrets(ctx); err != nil {
		return err
	}
	if isDone, err := r.makeApplication(ctx, steps); isDone || err != nil {
		return err
	}
	for at, phaseSteps := range steps.phases {
		err := r.runPhase(ctx, phaseSteps)
		if phase(at) == phaseCreateUnused {
			// This follows a failure too, since the next run will not know which users are new.
			err = cmp.Or(err, r.clearLeftovers(ctx))
		}
		if phase(at) == phaseChangeCredentialsLate {
			// The keys that were made must reach their files even if a later one failed.
			err = cmp.Or(err, r.settleGeneratedSecrets(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearLeftovers keeps the sessions and memberships of removed users from passing to new ones of the same names.
func (r *run) clearLeftovers(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	writer := r.current.admin.Writer()
	err := writer.EndLeftoverSessions(ctx, r.newUsers)
	for _, user := range r.newUsers {
		wanted := r.desired.Users[user.Name].Groups
		if r.current.onlyUser != "" {
			err = cmp.Or(err, writer.LeaveOtherGroups(ctx, user.Name, wanted))
		}
		stale := iam.Without(r.current.StaleMemberships[user.Name], wanted)
		err = cmp.Or(err, writer.LeaveStaleGroups(ctx, user.Name, stale))
	}
	return err
}

func (r *run) runPhase(ctx context.Context, steps []step) error {
	runBatch := func(ctx context.Context, _ int, batch []step) error { return r.runBatch(ctx, batch) }
	for _, queue := range r.queues(steps) {
		if err := parallel.Each(ctx, queue.parallelism, queue.batches, runBatch); err != nil {
			return err
		}
	}
	return nil
}

// forEach works on the items concurrently, until one fails or ctx ends. Work that has started always finishes.
func forEach[Item any](ctx context.Context, items []Item, work func(Item) error) error {
	return parallel.Each(ctx, transport.Parallelism, items, func(_ context.Context, _ int, item Item) error {
		return work(item)
	})
}

// countSteps records what each entry needs, and which deliveries must wait for a step.
func (r *run) countSteps(steps *schedule) {
	count := func(id entryID) {
		r.stepsLeft[id]++
		r.total++
	}
	deliveries := map[entryID]*delivery{}
	for _, credential := range r.deliveries {
		deliveries[credential.id()] = credential
		for _, target := range credential.targets {
			count(entryID{KindFile, target.Path})
		}
	}
	for _, planned := range steps.allSteps() {
		for _, id := range planned.changedEntries() {
			count(id)
		}
		credential := deliveries[planned.entry()]
		if credential != nil && planned.operation.sendsSecret() {
			r.awaitingStep[credential.id()] = credential
		}
	}
}

func (r *run) runBatch(ctx context.Context, batch []step) error {
	// Cutting off a request in flight would leave its outcome unknown.
	ctx = context.WithoutCancel(ctx)
	err := r.sendPatiently(ctx, batch)
	deliveries := r.recordReply(batch, err)
	if err != nil {
		return fmt.Errorf("%s: %w", r.describe(batch), err)
	}
	for _, sent := range batch {
		r.finish(sent.changedEntries()...)
	}
	for _, credential := range deliveries {
		if !credential.byName { // The others wait for settleGeneratedSecrets.
			err = cmp.Or(err, r.deliver(credential))
		}
	}
	return err
}

// recordReply notes what a batch may have changed, and returns the deliveries whose secrets it sent.
func (r *run) recordReply(batch []step, err error) []*delivery {
	// A batch of several steps may have been refused halfway.
	if len(batch) == 1 && isRefusal(err) {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.mayHaveWritten = true
	var deliveries []*delivery
	for _, sent := range batch {
		credential := r.awaitingStep[sent.entry()]
		if credential != nil && sent.operation.sendsSecret() {
			r.sentSecrets[credential] = err == nil
			deliveries = append(deliveries, credential)
		}
		_, existed := r.current.Users[sent.name]
		if sent.operation == opPutUser && !existed && (err == nil || errors.Is(err, iam.ErrUnreachable)) {
			r.newUsers = append(r.newUsers, iam.User{Name: sent.name, Status: sent.status})
		}
		if err == nil && sent.operation.kind() == KindGroup && blocksMembers(sent.name) {
			for _, user := range sent.names {
				r.suspended[user] = sent.operation == opJoinGroup
			}
		}
	}
	return deliveries
}

// isRefusal reports whether the error proves that the server changed nothing.
func isRefusal(err error) bool {
	return errors.Is(err, iam.ErrRefused) || errors.Is(err, iam.ErrInvalid) ||
		errors.Is(err, iam.ErrConflict) || errors.Is(err, iam.ErrNotFound)
}

// describe names a batch for an error message.
func (r *run) describe(batch []step) string {
	first := batch[0].entry()
	if key, stays := r.desired.ServiceAccounts[first.name]; stays && first.kind == KindKey {
		first.name = keyTitle(key)
	}
	if len(batch) > 1 {
		return fmt.Sprintf("%s %s and %d more", first.kind, first.name, len(batch)-1)
	}
	return fmt.Sprintf("%s %s", first.kind, first.name)
}

// finish counts one step of each entry as done.
func (r *run) finish(entries ...entryID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, id := range entries {
		r.stepsLeft[id]--
	}
	r.mayHaveWritten = true
	r.done += len(entries)
	if r.options.Progress != nil {
		r.options.Progress(r.done, r.total)
	}
}

func (r *run) outcome() Outcome {
	var completed []Change
	pending := []Change{}
	for _, change := range r.changes {
		if r.stepsLeft[change.id] > 0 {
			pending = append(pending, change)
			continue
		}
		if change.id.kind == KindKey {
			change.AccessKey = change.id.name
		}
		completed = append(completed, change)
	}
	report := newReport(completed, r.notes, r.exceptions)
	report.Changed = r.mayHaveWritten
	suspended := slices.DeleteFunc(sortedNames(r.suspended), func(user string) bool { return !r.suspended[user] })
	return Outcome{Report: report, Pending: pending, Suspended: suspended}
}
