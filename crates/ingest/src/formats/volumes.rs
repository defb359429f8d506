//! Long PDFs, rebound as several short ones: the layout pass takes time in the square of the page count.

use lopdf::{Dictionary, Document, Object, ObjectId, dictionary};

const VOLUME_PAGES: usize = 128;

/// What a page takes from the nearest node above it that has it.
const INHERITED: [&str; 4] = ["Resources", "MediaBox", "CropBox", "Rotate"];
const MAX_TREE_DEPTH: usize = 64;

/// `None` if the file is short enough as it is, or too damaged to take apart.
pub(super) fn of(bytes: &[u8]) -> Option<impl Iterator<Item = std::io::Result<Vec<u8>>>> {
    let whole = Document::load_mem(bytes).ok()?;
    let pages: Vec<ObjectId> = whole.page_iter().collect();
    let volumes: Vec<Vec<ObjectId>> = pages.chunks(VOLUME_PAGES).map(Vec::from).collect();
    (volumes.len() > 2).then(|| volumes.into_iter().map(move |pages| bind(&whole, &pages)))
}

fn bind(whole: &Document, pages: &[ObjectId]) -> std::io::Result<Vec<u8>> {
    let mut volume = Document::with_version(whole.version.clone());
    volume.max_id = whole.max_id;
    let tree = volume.new_object_id();
    let mut wanted = Vec::new();
    for &id in pages {
        let mut page = dictionary! { "Type" => "Page" };
        let page_itself = whole.get_dictionary(id).ok();
        let lineage = std::iter::successors(page_itself, |node| whole.get_dict_in_dict(node, b"Parent").ok());
        let lineage: Vec<&Dictionary> = lineage.take(MAX_TREE_DEPTH).collect();
        // Links and the like are left behind, since they refer to every other page.
        for key in INHERITED.into_iter().chain(["Contents"]) {
            if let Some(value) = lineage.iter().find_map(|node| node.get(key.as_bytes()).ok()) {
                page.set(key, value.clone());
                wanted.push(value);
            }
        }
        page.set("Parent", tree);
        volume.set_object(id, page);
    }
    while let Some(object) = wanted.pop() {
        match object {
            Object::Array(items) => wanted.extend(items),
            Object::Dictionary(entries) => wanted.extend(entries.iter().map(|(_, value)| value)),
            Object::Stream(stream) => wanted.extend(stream.dict.iter().map(|(_, value)| value)),
            Object::Reference(id) if !volume.has_object(*id) => {
                if let Some(target) = whole.objects.get(id) {
                    volume.set_object(*id, target.clone());
                    wanted.push(target);
                }
            }
            _ => {}
        }
    }
    let kids: Vec<Object> = pages.iter().map(|&id| id.into()).collect();
    volume.set_object(tree, dictionary! { "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids });
    let catalog = volume.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    volume.trailer.set("Root", catalog);
    let mut bytes = Vec::new();
    volume.save_to(&mut bytes)?;
    Ok(bytes)
}
