package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Policy returns one policy.
func (c *Client) Policy(ctx context.Context, name string) (iam.Policy, error) {
	if err := iam.CheckGiven("policy name", name); err != nil {
		return iam.Policy{}, err
	}
	info, err := get(ctx, c, wire.GetPolicy, url.Values{"name": {name}, "v": {"2"}})
	switch {
	case errors.Is(err, iam.ErrNotFound):
		return iam.Policy{}, iam.Errorf(iam.NoSuchPolicy, "there is no policy %q", name).
			WithHint("See them all with: rcadm policy list")
	case err != nil:
		return iam.Policy{}, err
	case info.Policy == nil:
		return iam.Policy{}, iam.Errorf(iam.UnexpectedReply, "%s sent no document for the policy %q", c.endpoint, name)
	}
	return iam.Policy{Name: name, Document: info.Policy.Canonical()}, nil
}

// Policies returns every policy, the built-in ones too, sorted by name.
func (c *Client) Policies(ctx context.Context) ([]iam.Policy, error) {
	documents, err := get(ctx, c, wire.ListPolicies, nil)
	if errors.Is(err, iam.Failed) {
		return nil, iam.AsError(err).
			WithHint("MinIO cannot list its policies while one of them uses NotAction. Remove that policy by name.")
	}
	if err != nil {
		return nil, err
	}
	policies := make([]iam.Policy, 0, len(documents))
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		if documents[name] == nil {
			return nil, iam.Errorf(iam.UnexpectedReply, "%s sent no document for the policy %q", c.endpoint, name)
		}
		policies = append(policies, iam.Policy{Name: name, Document: documents[name].Canonical()})
	}
	return policies, nil
}

// CheckPolicy says whether this server would take the document and read it as it is written.
func (c *Client) CheckPolicy(ctx context.Context, document *policy.Document) error {
	if document.Empty() {
		return iam.Errorf(iam.MalformedPolicy, "the policy has no statements")
	}
	describe := c.traits
	if document.DependsOnRelease() {
		describe = c.Server
	}
	server, err := describe(ctx)
	if err != nil {
		return err
	}
	if err := document.Check(server); err != nil {
		return iam.Errorf(iam.MalformedPolicy, "the policy does not suit this server: %w", err)
	}
	return nil
}

// CheckPolicyAhead is CheckPolicy for a caller whose next request does no harm even if the check should fail after all.
// It may go by what the server last was. The caller must then use nothing that it got unless confirm returns nil.
func (c *Client) CheckPolicyAhead(ctx context.Context, document *policy.Document) (confirm func() error, err error) {
	likely := c.endpoint.LikelyProduct()
	if likely == "" || document.Empty() || document.DependsOnRelease() ||
		document.Check(backend.Unversioned(likely)) != nil {
		return func() error { return nil }, c.CheckPolicy(ctx, document)
	}
	verdict := make(chan error, 1)
	go func() { verdict <- c.CheckPolicy(ctx, document) }()
	return sync.OnceValue(func() error { return <-verdict }), nil
}

// PutPolicy creates or replaces a policy, unless the server's already means the same. Built-in policies stay as
// they are. It fails if the document would widen access by undoing what a copy from another server added.
func (c *Client) PutPolicy(ctx context.Context, name string, document *policy.Document) (changed bool, err error) {
	return c.putPolicy(ctx, name, document, false)
}

// PutPolicyAsWritten is PutPolicy for a document that is meant for this server, even in place of a translation.
func (c *Client) PutPolicyAsWritten(
	ctx context.Context, name string, document *policy.Document,
) (changed bool, err error) {
	return c.putPolicy(ctx, name, document, true)
}

func (c *Client) putPolicy(
	ctx context.Context, name string, document *policy.Document, asWritten bool,
) (changed bool, err error) {
	if err := iam.CheckPolicyName(name); err != nil {
		return false, err
	}
	var current iam.Policy
	err = parallel.All(
		func() error { return c.CheckPolicy(ctx, document) },
		func() (err error) {
			if current, err = c.Policy(ctx, name); errors.Is(err, iam.NoSuchPolicy) || errors.Is(err, iam.Failed) {
				return nil // One that the server cannot send back must still be replaceable.
			}
			return unlessDenied(err)
		},
	)
	if err != nil {
		return false, err
	}
	server, err := c.traits(ctx)
	if err != nil || policy.EqualOn(server, current.Document, document) {
		return false, err
	}
	if err := iam.NamesOn(server).CheckPolicy(name); err != nil && current.Document == nil {
		return false, err
	}
	if !asWritten {
		if err := c.checkKeepsTranslation(ctx, translate.KindPolicy, name, current.Document, document); err != nil {
			return false, err
		}
	}
	if err := c.checkHasNoCopy(ctx, current); err != nil {
		return false, err
	}
	err = c.sendPolicy(ctx, name, document)
	return err == nil, err
}

// ReplacePolicy replaces a policy that the caller has just read, without looking again.
func (w Writer) ReplacePolicy(ctx context.Context, name string, document *policy.Document) error {
	if err := cmp.Or(iam.CheckPolicyName(name), w.client.CheckPolicy(ctx, document)); err != nil {
		return err
	}
	return w.client.sendPolicy(ctx, name, document)
}

// PutNewPolicy creates a policy that the caller has just found missing, without looking again.
func (w Writer) PutNewPolicy(ctx context.Context, name string, document *policy.Document) error {
	server, err := w.client.traits(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(iam.CheckPolicyName(name), iam.NamesOn(server).CheckPolicy(name)); err != nil {
		return err
	}
	return w.ReplacePolicy(ctx, name, document)
}

func (c *Client) sendPolicy(ctx context.Context, name string, document *policy.Document) error {
	if policy.IsBuiltin(name) {
		return iam.Errorf(iam.BuiltinPolicy, "%q is a built-in policy", name).WithHint("Choose another name.")
	}
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	err = send(ctx, c, wire.AddPolicy, url.Values{"name": {name}}, wire.Raw(body))
	if errors.Is(err, iam.MalformedPolicy) {
		return c.explainMalformed(ctx, document, err)
	}
	return err
}

// explainMalformed adds what lint finds for this release to a server's refusal, which seldom says where the fault is.
func (c *Client) explainMalformed(ctx context.Context, document *policy.Document, refusal error) error {
	server, err := c.Server(ctx)
	if err != nil {
		return refusal
	}
	if faults := document.Faults(server); faults != nil {
		return iam.Errorf(iam.MalformedPolicy, "%s: %w", refusal.Error(), faults)
	}
	return refusal
}

// Holders lists who has a policy attached directly.
type Holders struct {
	Users  []string `json:"users"`
	Groups []string `json:"groups"`
}

// PolicyHolders returns the users and groups that a policy is attached to.
func (c *Client) PolicyHolders(ctx context.Context, name string) (Holders, error) {
	var entities wire.EntitiesReply
	var inDirectory Holders
	err := parallel.All(
		func() error { return c.checkPoliciesExist(ctx, []string{name}) },
		func() (err error) {
			entities, err = get(ctx, c, wire.PolicyEntities, url.Values{"policy": {name}})
			return err
		},
		func() (err error) { inDirectory, err = c.ldapHolders(ctx, name); return err },
	)
	holders := Holders{Users: iam.NameSet(inDirectory.Users), Groups: iam.NameSet(inDirectory.Groups)}
	for _, mapping := range entities.PolicyMappings {
		if mapping.Policy == name {
			holders.Users = iam.NameSet(holders.Users, mapping.Users)
			holders.Groups = iam.NameSet(holders.Groups, mapping.Groups)
		}
	}
	return holders, err
}

func (c *Client) checkPoliciesExist(ctx context.Context, names []string) error {
	_, err := c.findPolicies(ctx, names)
	return err
}

// findPolicies is checkPoliciesExist, and also reports whether one of them was seen to deny anything.
func (c *Client) findPolicies(ctx context.Context, names []string) (someDeny bool, _ error) {
	denies := make([]bool, len(names))
	err := forEach(ctx, names, func(ctx context.Context, i int, name string) error {
		if err := iam.CheckPolicyName(name); err != nil || policy.IsBuiltin(name) {
			return err
		}
		read, err := c.Policy(ctx, name)
		denies[i] = err == nil && read.Document.HasDeny()
		return unlessDenied(err)
	})
	return slices.Contains(denies, true), err
}

// withDenies returns those of some policies that are seen to deny anything.
func (c *Client) withDenies(ctx context.Context, names []string) ([]string, error) {
	denying := make([]string, len(names))
	err := forEach(ctx, names, func(ctx context.Context, i int, name string) error {
		read, err := c.Policy(ctx, name)
		if err == nil && read.Document.HasDeny() {
			denying[i] = name
		} else if !errors.Is(err, iam.NoSuchPolicy) {
			return unlessDenied(err)
		}
		return nil
	})
	return iam.Without(denying, []string{""}), err
}
