# Writes the C++ behind jobmanager/web/assets.h, with each text file of FILES as a raw string.
#
#   cmake -DOUTPUT=assets.cc "-DFILES=a.js;b.css" -P Embed.cmake

set(code "#include \"jobmanager/web/assets.h\"\n\nusing namespace std::string_view_literals;\n\n")
string(APPEND code "std::span<const weir::jobmanager::DashboardAsset> weir::jobmanager::DashboardAssets() {\n")
string(APPEND code "static constexpr DashboardAsset kAssets[] = {\n")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND code "{\"${name}\"sv, R\"weir_asset(${text})weir_asset\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "${code}};\nreturn kAssets;\n}\n")
