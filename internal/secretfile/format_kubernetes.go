package secretfile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// kubernetesFile is a stream of Kubernetes objects. Only the target's Secret is encoded anew.
type kubernetesFile struct {
	target Target
	// before and after are the text around the Secret.
	before, after string
	// document is the Secret with the comments around it.
	document *yaml.Node
	secret   kubernetesObject
	// objects are all that the file has, the Secret too.
	objects []kubernetesObject
	ending  string
}

type kubernetesObject struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Type     string
	// Data holds base64, and StringData, which wins, plain text.
	Data       map[string]string
	StringData map[string]string `yaml:"stringData"`
	// SOPS is present in an encrypted file.
	SOPS yaml.Node
}

func (o kubernetesObject) value(key string) string {
	decoded, _ := base64.StdEncoding.DecodeString(o.Data[key]) // What is not base64 is no credential.
	return cmp.Or(o.StringData[key], string(decoded))
}

func (o kubernetesObject) has(key string) bool {
	_, isEncoded := o.Data[key]
	_, isPlain := o.StringData[key]
	return isEncoded || isPlain
}

const emptySecret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: \"\"\ntype: Opaque\n"

func parseKubernetesFile(target Target, text string) (entry, error) {
	parts := splitDocuments(text)
	documents, objects := make([]yaml.Node, len(parts)), make([]kubernetesObject, len(parts))
	for i, part := range parts {
		if !decodeObject(part, &documents[i], &objects[i]) {
			return nil, target.refuse("it has a document that is not a Kubernetes object")
		}
		if !objects[i].SOPS.IsZero() {
			return nil, target.refuse("it is encrypted")
		}
	}
	found, err := findSecret(target, objects)
	if err != nil {
		return nil, err
	}
	file := kubernetesFile{target: target, ending: lineEnding(text), document: &yaml.Node{}, objects: objects}
	if found >= 0 {
		file.before, file.after = strings.Join(parts[:found], ""), strings.Join(parts[found+1:], "")
		file.document, file.secret = &documents[found], objects[found]
		return file, nil
	}
	file.before = terminated(text, file.ending)
	if slices.ContainsFunc(objects, func(object kubernetesObject) bool { return object.Kind != "" }) {
		file.before += "---" + file.ending
	}
	return file, yaml.Unmarshal([]byte(emptySecret), file.document)
}

// splitDocuments cuts a YAML stream into its documents and the lines that separate them, as kubectl does.
func splitDocuments(text string) []string {
	var parts []string
	start, position := 0, 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "---") {
			parts = append(parts, text[start:position], line)
			start = position + len(line)
		}
		position += len(line)
	}
	return append(parts, text[start:])
}

// decodeObject reports whether text is one object, or only comments.
func decodeObject(text string, document *yaml.Node, object *kubernetesObject) bool {
	// The decoder takes a CRLF after a comment for two line breaks.
	decoder := yaml.NewDecoder(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n")))
	if err := decoder.Decode(document); err != nil {
		return errors.Is(err, io.EOF)
	}
	// Whatever follows an end marker would be lost when the Secret is encoded again.
	if !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return false
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return true
	}
	var head struct{ Kind string }
	if document.Decode(&head) != nil || head.Kind == "" || strings.HasPrefix(text, "---") {
		return false
	}
	object.Kind = head.Kind
	return head.Kind != "Secret" || document.Decode(object) == nil
}

// findSecret returns the index of the target's Secret, or -1 if it needs a new one.
func findSecret(target Target, objects []kubernetesObject) (int, error) {
	accessKey := func(object kubernetesObject) string { return object.value(target.key(accessKeyVariable)) }
	name := cmp.Or(target.Name, target.Owner.secretName())
	isInNamespace := func(object kubernetesObject) bool {
		namespace := object.Metadata.Namespace
		return namespace == "" || cmp.Or(target.Namespace, namespace) == namespace
	}
	isNamed := func(object kubernetesObject) bool { return object.Metadata.Name == name && isInNamespace(object) }
	holdsKey := func(object kubernetesObject) bool {
		return target.Owner.AccessKey != "" && accessKey(object) == target.Owner.AccessKey
	}
	holdsKeyHere := func(object kubernetesObject) bool { return holdsKey(object) && isInNamespace(object) }
	holdsAnyKey := func(object kubernetesObject) bool { return accessKey(object) != "" && isInNamespace(object) }
	// Whoever reads a Secret that is about something else must not be handed the key.
	awaitsKey := func(object kubernetesObject) bool {
		isEmpty := len(object.Data)+len(object.StringData) == 0 && cmp.Or(object.Type, "Opaque") == "Opaque"
		return (isEmpty || object.has(target.key(accessKeyVariable))) && isInNamespace(object)
	}

	rules := []func(kubernetesObject) bool{holdsKeyHere, holdsKey, isNamed, holdsAnyKey, awaitsKey}
	if target.Name != "" {
		rules = []func(kubernetesObject) bool{isNamed, holdsKey}
	}
	for _, matches := range rules {
		var found []int
		for i, object := range objects {
			if object.Kind == "Secret" && matches(object) {
				found = append(found, i)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return 0, target.refuse(fmt.Sprintf("%d of its Secrets could be meant, so name one", len(found)))
		}
	}
	return -1, nil
}

func (f kubernetesFile) hasValue(value string) bool {
	return slices.ContainsFunc(f.objects, func(object kubernetesObject) bool {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(object.Data)), maps.Keys(object.StringData))
		return slices.ContainsFunc(keys, func(key string) bool { return object.value(key) == value })
	})
}

func (f kubernetesFile) held() Credentials {
	return f.target.heldAmong(f.secret.value)
}

func (f kubernetesFile) with(credentials Credentials) (string, error) {
	root := f.document.Content[0]
	if usesAliases(root) {
		return "", f.target.refuse("its Secret uses YAML aliases, so one change could alter several values")
	}
	changes, err := f.target.changesAmong(f.secret.value, credentials)
	if err != nil {
		return "", err
	}
	metadata := childMapping(root, "metadata")
	setMember(metadata, "name", cmp.Or(f.target.Name, f.secret.Metadata.Name, f.target.Owner.secretName()))
	setMember(metadata, "namespace", cmp.Or(f.target.Namespace, f.secret.Metadata.Namespace))
	for _, change := range changes {
		key := change.Name
		_, isEncoded := f.secret.Data[key]
		_, isPlain := f.secret.StringData[key]
		if isEncoded {
			setMember(childMapping(root, "data"), key, base64.StdEncoding.EncodeToString([]byte(change.Value)))
		}
		if isPlain || !isEncoded && change.Value != "" {
			setMember(childMapping(root, "stringData"), key, change.Value)
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = encoder.Encode(f.document)
	return f.before + strings.ReplaceAll(text.String(), "\n", f.ending) + f.after, err
}

func usesAliases(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, usesAliases)
}

// memberIndex returns where a mapping has the value of key, or -1.
func memberIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

// childMapping returns the mapping under key, which it adds if that is missing or null.
func childMapping(parent *yaml.Node, key string) *yaml.Node {
	if memberIndex(parent, key) < 0 {
		parent.Content = append(parent.Content, stringNode(parent, key), &yaml.Node{Style: parent.Style})
	}
	child := parent.Content[memberIndex(parent, key)]
	child.Kind, child.Tag, child.Value = yaml.MappingNode, "!!map", ""
	return child
}

// setMember changes, adds or, if the value is empty, removes a member. A changed one keeps its comments.
func setMember(mapping *yaml.Node, key, value string) {
	i := memberIndex(mapping, key)
	switch {
	case i >= 0 && value == "":
		mapping.Content = slices.Delete(mapping.Content, i-1, i+1)
	case i >= 0 && mapping.Content[i].Value != value:
		old, fresh := mapping.Content[i], stringNode(mapping, value)
		old.Kind, old.Tag, old.Style, old.Value = fresh.Kind, fresh.Tag, fresh.Style, value
	case i < 0 && value != "":
		mapping.Content = append(mapping.Content, stringNode(mapping, key), stringNode(mapping, value))
	}
}

// stringNode returns a string to put in a mapping.
func stringNode(mapping *yaml.Node, text string) *yaml.Node {
	// Encode quotes what YAML 1.1, which Kubernetes reads, would take for a boolean or a number.
	var node yaml.Node
	err := node.Encode(text)
	// A file that is JSON stays JSON.
	if err != nil || mapping.Style&yaml.FlowStyle != 0 || node.Tag != "!!str" {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text}
	}
	return &node
}
