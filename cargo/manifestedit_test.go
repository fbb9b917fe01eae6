package cargo

import "testing"

func TestAnEditKeepsTheRestOfTheText(t *testing.T) {
	version := keyChange{key: "rust-version", inPackage: true}
	for _, test := range []struct {
		change     keyChange
		text, want manifestText
	}{
		{
			version,
			"# rust-version\n[package]\nrust-version = '1'\nmetadata = {\n rust-version = \"\\e\",\n}\n",
			"# rust-version\n[package]\ndropped-rust-version = '1'\nmetadata = {\n rust-version = \"\\e\",\n}\n",
		},
		{version, "project.'rust-version'.workspace = true\r\n", "project.'dropped-rust-version'.workspace = true\r\n"},
		{version, "[package]\n\"\\u0072ust-version\" = '1'\n", "[package]\n\"\\u0072ust-version\" = '1'\n"},
		{
			keyChange{key: "workspace", inPackage: true},
			"[package]\nworkspace = '..'\nedition.workspace = true\n[workspace]",
			"[package]\ndropped-workspace = '..'\nedition.workspace = true\n[workspace]",
		},
		{
			keyChange{key: "test", tables: []table{{"name": "b"}}},
			"[lib]\ntest = false\n[[test]]\nname = 'a'\n[[ test ]] # test\nname = 'b'",
			"[lib]\ntest = false\n[[dropped-test]]\nname = 'a'\n[[ dropped-test ]] # test\nname = 'b'\n[[test]]\nname = \"b\"\n",
		},
		{
			keyChange{key: "cargo-features", texts: []string{"b"}},
			"\ufeffcargo-features = ['a', 'b']\n[package]\n",
			"cargo-features = [\"b\"]\ndropped-cargo-features = ['a', 'b']\n[package]\n",
		},
	} {
		if got, applied := test.change.apply(test.text); got != test.want || applied != (test.text != test.want) {
			t.Errorf("%q became %q, %t", test.text, got, applied)
		}
	}
}
