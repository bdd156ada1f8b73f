package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// The periods that Options default to.
const (
	DefaultExpiresWithin = 14 * day
	DefaultStaleAfter    = 90 * day
)

const day = 24 * time.Hour

// Options adjust a review. Every field is optional.
type Options struct {
	// Now is the time of the review.
	Now time.Time
	// ExpiresWithin is how soon a key must expire to be a finding, and StaleAfter how long it must have lain unused.
	ExpiresWithin, StaleAfter time.Duration
	// Accepted are the findings that somebody has decided to live with.
	Accepted Acceptances
	// ServerArgs go into every fix, so that it reaches the server that was reviewed and not the default one.
	ServerArgs []string
}

// Records are what a review reads.
type Records struct {
	query.Records
	// Usage is nil if it is not known when credentials were last used. The snapshot's notes should then say why.
	Usage *iam.Usage

	// ForgeableProviders names the providers whose client secret anybody knows.
	ForgeableProviders []string
	// Strays are the DNs that hold a policy, and that the LDAP directory no longer has.
	Strays []string

	fromManifest bool
}

// Live reviews a running server. It only reads.
func Live(ctx context.Context, admin *client.Client, options Options) (Report, error) {
	var usage iam.Usage
	var usageErr error
	var fetching sync.WaitGroup
	fetching.Go(func() { usage, usageErr = admin.Usage(ctx) })
	var enrolled []string
	var enrolledErr error
	fetching.Go(func() { enrolled, enrolledErr = admin.AllSecondFactors(ctx) })
	var stored *client.StoredSignIns
	var storedErr error
	fetching.Go(func() { stored, storedErr = admin.StoredSignIns(ctx) })
	fetched, err := query.FetchRecords(ctx, admin)
	fetching.Wait()
	if err != nil {
		return Report{}, err
	}
	records := Records{Records: fetched}
	if len(records.Settings.Providers) > 0 {
		if records.ForgeableProviders, err = admin.ForgeableProviders(ctx); err != nil {
			return Report{}, err
		}
	}
	if records.Strays, err = findStrays(ctx, admin, records.State); err != nil {
		return Report{}, err
	}
	records.noteRestart(stored, storedErr)
	const noUsage = "Not seen: which keys are stale, as "
	switch {
	case usageErr == nil:
		records.Usage = &usage
	case errors.Is(usageErr, iam.Unsupported):
		records.Notes = append(records.Notes, noUsage+records.Server.Title()+" does not report when one was last used.")
	case errors.Is(usageErr, iam.AccessDenied):
		records.Notes = append(records.Notes, noUsage+"these credentials may not read when one was last used.")
	default:
		return Report{}, usageErr
	}
	if errors.Is(enrolledErr, iam.AccessDenied) {
		records.Notes = append(records.Notes,
			"Not seen: who has a second factor, as these credentials may not read that.")
	} else if enrolledErr != nil && !errors.Is(enrolledErr, iam.Unsupported) {
		return Report{}, enrolledErr
	}
	report := Review(records, options)
	report.Endpoint = admin.Endpoint()
	if enrolledErr == nil {
		report.SecondFactors = enrolled
	}
	return report, nil
}

// noteRestart says where the roles in force are not those that the server has stored, since only one kind is judged.
func (r *Records) noteRestart(stored *client.StoredSignIns, unread error) {
	const unseen = "Not seen: "
	switch waiting := stored.Waiting(r.Settings.Providers, r.Settings.Plugin); {
	case r.RolesHidden:
	case unread != nil:
		r.Notes = append(r.Notes, unseen+"any sign-in settings that wait for a restart: "+unread.Error()+".")
	case len(waiting) > 0:
		r.Notes = append(r.Notes, unseen+"what a restart will put in force for "+strings.Join(waiting, ", ")+".")
	case r.Settings.RestartRequired:
		r.Notes = append(r.Notes, unseen+"the providers that the server runs with until it is restarted.")
	}
}

// Review judges records that have been fetched already.
// If the server's release is hidden, the findings are those of every release that it may be.
func Review(records Records, options Options) Report {
	report := newReview(records, options).run()
	for _, release := range slices.Backward(records.Server.OtherCandidates()) {
		snapshot, assumed := *records.Snapshot, records
		snapshot.Server, assumed.Snapshot = release, &snapshot
		theirs := newReview(assumed, options).run()
		report.Findings = withFindingsOn(release.ReleaseTitle(), report.Findings, theirs.Findings)
	}
	return options.Accepted.apply(report, records.RolesHidden)
}

// Manifest reviews what a new server would hold once a manifest was applied to it.
//
// If server is nil, Access is the bundled server's, and the findings include those that only MinIO or RustFS has.
func Manifest(described *manifest.Manifest, server *backend.Server, options Options) (Report, error) {
	servers := []*backend.Server{server}
	if server == nil {
		servers = backend.ForUnknownProduct()
	}
	report, err := reviewManifest(described, servers[0], options)
	if err != nil {
		return Report{}, err
	}
	for _, other := range servers[1:] {
		theirs, err := reviewManifest(described, other, options)
		if err != nil {
			report.Unseen = append(report.Unseen, fmt.Sprintf("Not seen: what holds on %s, as %v.", other.Title(), err))
			continue
		}
		report.Findings = withFindingsOn(other.Title(), report.Findings, theirs.Findings)
	}
	return options.Accepted.apply(report, false), nil
}

func reviewManifest(described *manifest.Manifest, server *backend.Server, options Options) (Report, error) {
	snapshot, err := query.Snapshot(context.Background(), query.Offline(described, server), options.Now)
	if err != nil {
		return Report{}, err
	}
	snapshot.Notes = append(snapshot.Notes,
		"Not seen: roles beyond the manifest's, root's keys, and which keys are stale or about to expire. "+
			"Only a server knows those.")
	records := query.Records{Snapshot: snapshot, Settings: query.RoleSettingsOf(described, server)}
	return newReview(Records{Records: records, fromManifest: true}, options).run(), nil
}

// withFindingsOn adds what another server has beyond the findings so far, and names that server in their details.
func withFindingsOn(server string, findings, others []Finding) []Finding {
	index := map[findingKey]int{}
	for i, finding := range findings {
		index[finding.key()] = i
	}
	for _, other := range others {
		other.Detail = "On " + server + ": " + other.Detail
		at, known := index[other.key()]
		if !known {
			findings = append(findings, other)
			continue
		}
		facts := iam.NameSet(findings[at].Facts, other.Facts)
		if !findings[at].Severity.atLeast(other.Severity) {
			findings[at] = other
		}
		findings[at].Facts = facts
	}
	return slices.Clip(findings)
}
