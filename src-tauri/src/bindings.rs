//! Writes the commands, and every type that they reach, as TypeScript.

use std::collections::BTreeMap;
use std::path::Path;

use ts_rs::{Config, TS, TypeVisitor};

const HEADER: &str = "// Generated from the Rust types by `UPDATE_BINDINGS=1 cargo test -p perennial-desktop`.\n\
                      import { invoke, type Channel } from \"@tauri-apps/api/core\";\n";

pub struct Bindings {
    config: Config,
    /// Declarations, by name.
    types: BTreeMap<String, String>,
    functions: String,
}

impl Bindings {
    /// The name of `T`, which is declared along with all that it uses.
    pub fn name<T: TS + 'static>(&mut self) -> String {
        self.visit::<T>();
        T::name(&self.config)
    }

    pub fn function(&mut self, name: &str, arguments: &[(&str, String)], result: &str) {
        let typed: Vec<_> = arguments.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
        let names: Vec<_> = arguments.iter().map(|(name, _)| *name).collect();
        let (typed, names) = (typed.join(", "), names.join(", "));
        self.functions += &format!("  {name}: ({typed}) => invoke<{result}>(\"{name}\", {{{names}}}),\n");
    }
}

impl TypeVisitor for Bindings {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        if T::output_path().is_none() {
            return;
        }
        let declaration = format!("\n{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        match self.types.insert(T::ident(&self.config), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types would share one name"),
            None => T::visit_dependencies(self),
        }
    }
}

#[test]
fn the_committed_typescript_matches_the_rust_types() {
    let config = Config::new().with_large_int("number");
    let mut bindings = Bindings { config, types: BTreeMap::new(), functions: String::new() };
    crate::commands::describe(&mut bindings);
    bindings.visit::<assistant::Event>();
    let types: String = bindings.types.into_values().collect();
    let whole = format!("{HEADER}\nexport const api = {{\n{}}};\n{types}", bindings.functions);
    let generated: String = whole.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../ui/src/api/generated.ts");
    if std::env::var_os("UPDATE_BINDINGS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap().lines().eq(generated.lines()),
        "ui/src/api/generated.ts is stale. Run `UPDATE_BINDINGS=1 cargo test -p perennial-desktop`."
    );
}
