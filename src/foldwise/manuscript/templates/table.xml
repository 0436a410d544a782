{# A journal's table: rules above, below and under the header, which is repeated on each page. #}
<w:tbl xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
<w:tblPr>
  <w:tblW w:type="dxa" w:w="{{ widths | sum }}"/>
  <w:tblBorders><w:top w:val="single" w:sz="8"/><w:bottom w:val="single" w:sz="8"/></w:tblBorders>
  <w:tblLayout w:type="fixed"/>
  <w:tblCellMar><w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
{% for row in rows %}
{% set is_header, keeps = loop.first, loop.first or is_short and (has_note or not loop.last) %}
<w:tr>
  <w:trPr><w:cantSplit/>{% if is_header %}<w:tblHeader/>{% endif %}</w:trPr>
  {% set spans = not is_header and not row[1:] | select | list %}
  {% for cell in (row[:1] if spans else row) %}
  <w:tc>
    <w:tcPr>
      <w:tcW w:type="dxa" w:w="{{ widths | sum if spans else widths[loop.index0] }}"/>
      {% if spans %}<w:gridSpan w:val="{{ widths | length }}"/>{% endif %}
      {% if is_header %}<w:tcBorders><w:bottom w:val="single" w:sz="4"/></w:tcBorders><w:vAlign w:val="bottom"/>{% endif %}
    </w:tcPr>
    <w:p>
      <w:pPr><w:pStyle w:val="TableText"/>{% if keeps or spans %}<w:keepNext/>{% endif %}</w:pPr>
      <w:r>{% if is_header or spans %}<w:rPr><w:b/></w:rPr>{% endif %}{% for line in cell.split("\n") %}
        {% if not loop.first %}<w:br/>{% endif %}<w:t xml:space="preserve">{{ line }}</w:t>
      {% endfor %}</w:r>
    </w:p>
  </w:tc>
  {% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
